// What timing.c does, for the contenders in Go.
package main

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

func expect(right bool) {
	if !right {
		os.Exit(3)
	}
}

func sumOfParties(count int, party func(index int) int) int {
	var group sync.WaitGroup
	sums := make([]int, count)
	group.Add(count)
	for i := range sums {
		go func(i int) { sums[i] = party(i); group.Done() }(i)
	}
	group.Wait()
	total := 0
	for _, sum := range sums {
		total += sum
	}
	return total
}

func timeEach(kernel func(int) int) float64 {
	best, count := math.Inf(1), 4000
	for end := time.Now().Add(400 * time.Millisecond); math.IsInf(best, 1) || time.Now().Before(end); {
		began := time.Now()
		expect(kernel(count) == count)
		if took := time.Since(began).Seconds(); took < 0.02 {
			count *= 2
		} else {
			best = math.Min(best, took/float64(count))
		}
	}
	return best
}

func runCase(timed map[string]func(int) int, others map[string]func() float64) {
	workers, _ := strconv.Atoi(os.Args[2])
	runtime.GOMAXPROCS(workers)
	if kernel, ok := timed[os.Args[1]]; ok {
		fmt.Printf("%.15f\n", timeEach(kernel))
	} else if measure, ok := others[os.Args[1]]; ok {
		fmt.Printf("%.15f\n", measure())
	} else {
		os.Exit(4)
	}
}
