// The cases of cases.c and contender.h, in Go.
package main

import (
	"math"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	spawnBatch = 1000
	ringSize   = 500
	capacity   = 128
	lockers    = 100
	crowd      = 1000000
)

func yield(count int) int {
	yielders := 2 * runtime.GOMAXPROCS(0)
	return sumOfParties(yielders, func(int) int {
		for i := 0; i < count/yielders; i++ {
			runtime.Gosched()
		}
		return count / yielders
	})
}

func spawnEach(count int) int {
	var group sync.WaitGroup
	calls := 0
	call := func() { calls++; group.Done() }
	for i := 0; i < count; i++ {
		group.Add(1)
		go call()
		group.Wait()
	}
	return calls
}

func spawnBatches(count int) (calls int) {
	for calls < count {
		calls += sumOfParties(spawnBatch, func(int) int { return 1 })
	}
	return
}

func skynet(first, leaves int) int {
	if leaves == 1 {
		return first
	}
	return sumOfParties(10, func(i int) int { return skynet(first+i*(leaves/10), leaves/10) })
}

type link struct {
	send    func(chan int, int)
	receive func(chan int) int
}

func plain() link {
	return link{func(c chan int, v int) { c <- v }, func(c chan int) int { return <-c }}
}

// One timer for each goroutine, since the deadline is the same for all its waits.
func withDeadline() link {
	deadline := time.After(time.Hour)
	return link{
		func(c chan int, v int) {
			select {
			case c <- v:
			case <-deadline:
			}
		},
		func(c chan int) (v int) {
			select {
			case v = <-c:
			case <-deadline:
			}
			return
		},
	}
}

func circulate(size, laps int, connect func() link) int {
	channels := make([]chan int, size)
	for i := range channels {
		channels[i] = make(chan int)
	}
	return sumOfParties(size, func(index int) (token int) {
		in, out, link := channels[index], channels[(index+1)%size], connect()
		for lap := 0; lap < laps; lap++ {
			if index == 0 {
				link.send(out, token+1)
				token = link.receive(in)
			} else {
				link.send(out, link.receive(in)+1)
			}
		}
		return
	})
}

func produce(channel chan int, count int) {
	for i := 0; i < count; i++ {
		channel <- 1
	}
}

func buffered(count, pairs int) int {
	channel := make(chan int, capacity)
	return sumOfParties(2*pairs, func(index int) (sum int) {
		if index < pairs {
			produce(channel, count/pairs)
			return
		}
		for i := 0; i < count/pairs; i++ {
			sum += <-channel
		}
		return
	})
}

func selectAmong(count int) (sum int) {
	var channels [4]chan int
	for i := range channels {
		channels[i] = make(chan int, capacity)
		go produce(channels[i], count/4)
	}
	for i := 0; i < count; i++ {
		var item int
		select {
		case item = <-channels[0]:
		case item = <-channels[1]:
		case item = <-channels[2]:
		case item = <-channels[3]:
		}
		sum += item
	}
	return
}

func mutex(count int) int {
	var lock sync.Mutex
	value := 0
	sumOfParties(lockers, func(int) int {
		for i := 0; i < count/lockers; i++ {
			lock.Lock()
			value++
			lock.Unlock()
		}
		return 0
	})
	return value
}

func future(count int) (value int) {
	for i := 0; i < count; i++ {
		result := make(chan int, 1)
		go func(n int) { result <- n + 1 }(value)
		value = <-result
	}
	return
}

func generator(count int) (sum int) {
	items := make(chan int)
	go func() { produce(items, count); close(items) }()
	for item := range items {
		sum += item
	}
	return
}

func timeSkynet() float64 {
	best := math.Inf(1)
	for end := time.Now().Add(400 * time.Millisecond); time.Now().Before(end); {
		began := time.Now()
		expect(skynet(0, crowd) == crowd*(crowd-1)/2)
		best = math.Min(best, time.Since(began).Seconds())
	}
	return best
}

func bytesInUse() (bytes float64) {
	status, _ := os.ReadFile("/proc/self/status")
	for _, line := range strings.Split(string(status), "\n") {
		if strings.HasPrefix(line, "VmRSS:") || strings.HasPrefix(line, "VmPTE:") {
			kib, _ := strconv.ParseFloat(strings.Fields(line)[1], 64)
			bytes += kib * 1024
		}
	}
	return
}

func parked() float64 {
	var toPark sync.WaitGroup
	release, before := make(chan int), bytesInUse()
	toPark.Add(crowd)
	for i := 0; i < crowd; i++ {
		go func() { toPark.Done(); <-release }()
	}
	toPark.Wait()
	return (bytesInUse() - before) / crowd
}

func lateness(duration time.Duration, percentile int) float64 {
	var late []float64
	for end := time.Now().Add(10 * time.Second); len(late) < 1000 && time.Now().Before(end); {
		began := time.Now()
		time.Sleep(duration)
		late = append(late, (time.Since(began) - duration).Seconds())
	}
	sort.Float64s(late)
	return late[len(late)*percentile/100]
}

// A goroutine is too dear for every fork, so there is a cutoff.
func fib(n int) int {
	if n < 2 {
		return n
	}
	if n < 20 {
		return fib(n-1) + fib(n-2)
	}
	return sumOfParties(2, func(i int) int { return fib(n - 1 - i) })
}

func busySleep() float64 {
	var enough atomic.Bool
	defer enough.Store(true)
	for i := 0; i < runtime.GOMAXPROCS(0); i++ {
		go func() {
			for !enough.Load() {
				expect(fib(32) == 2178309)
			}
		}()
	}
	return lateness(time.Millisecond, 99)
}

func main() {
	timed := map[string]func(int) int{
		"yield":        yield,
		"spawn_each":   spawnEach,
		"spawn_batch":  spawnBatches,
		"ping_pong":    func(n int) int { return circulate(2, n, plain) / 2 },
		"timers":       func(n int) int { return circulate(2, n, withDeadline) / 2 },
		"ring":         func(n int) int { return circulate(ringSize, n/ringSize, plain) },
		"one_to_one":   func(n int) int { return buffered(n, 1) },
		"four_to_four": func(n int) int { return buffered(n, 4) },
		"mutex":        mutex,
		"future":       future,
		"select":       selectAmong,
		"generator":    generator,
	}
	others := map[string]func() float64{
		"skynet":     timeSkynet,
		"parked":     parked,
		"sleep":      func() float64 { return lateness(100*time.Microsecond, 50) },
		"busy_sleep": busySleep,
	}
	runCase(timed, others)
}
