// The cases of cases.c and contender.h, in Go.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

const (
	jobBatch     = 1000
	capacity     = 1024
	keys         = 64
	concurrency  = 4
	innerItems   = 100
	streamLength = 100000
)

type job struct {
	run    func(int) int
	number int
	reply  chan int
	cell   *int
}

//go:noinline
func addOne(number int) int { return number + 1 }

//go:noinline
func triple(number int) int { return number * 3 }

//go:noinline
func isPositive(number int) bool { return number > 0 }

//go:noinline
func addTo(sum, number int) int { return sum + number }

func churn(number int) int {
	state := uint64(number)
	for i := 0; i < 600; i++ {
		state = (state ^ state>>7) * 0x9e3779b97f4a7c15
	}
	if state == 0 {
		return 0
	}
	return number
}

func startPool(group *sync.WaitGroup) chan job {
	jobs := make(chan job, capacity)
	for i := 0; i < runtime.GOMAXPROCS(0); i++ {
		go func() {
			for job := range jobs {
				if job.reply != nil {
					job.reply <- job.run(job.number)
				} else {
					*job.cell = job.run(*job.cell)
					group.Done()
				}
			}
		}()
	}
	return jobs
}

func submit(jobs chan job, run func(int) int, number int) chan int {
	reply := make(chan int, 1)
	jobs <- job{run: run, number: number, reply: reply}
	return reply
}

func sum(numbers []int) (total int) {
	for _, number := range numbers {
		total += number
	}
	return
}

func jobEach(count int) (value int) {
	jobs := startPool(nil)
	defer close(jobs)
	for i := 0; i < count; i++ {
		value = <-submit(jobs, addOne, value)
	}
	return
}

func jobBatches(count int) int {
	var group sync.WaitGroup
	jobs, cells := startPool(&group), make([]int, jobBatch)
	defer close(jobs)
	for done := 0; done < count; done += jobBatch {
		group.Add(jobBatch)
		for i := range cells {
			jobs <- job{run: addOne, cell: &cells[i]}
		}
		group.Wait()
	}
	return sum(cells)
}

func jobFutures(count int) (total int) {
	jobs, replies := startPool(nil), make([]chan int, jobBatch)
	defer close(jobs)
	for done := 0; done < count; done += jobBatch {
		for i := range replies {
			replies[i] = submit(jobs, addOne, 0)
		}
		for _, reply := range replies {
			total += <-reply
		}
	}
	return
}

func service(count int) (runs int) {
	wakeUps, replies := make(chan struct{}, 1), make(chan int, 1)
	defer close(wakeUps)
	go func() {
		for range wakeUps {
			replies <- 1
		}
	}()
	for i := 0; i < count; i++ {
		select {
		case wakeUps <- struct{}{}:
		default:
		}
		runs += <-replies
	}
	return
}

var topics = [4]string{"order.created.eu", "order.paid.eu", "order.shipped.eu", "order.cancelled.eu"}

// Exact topics only.
type bus struct {
	sync.RWMutex
	handlers map[string][]func(*int)
}

func newBus(handlers, others int, handler func(*int)) *bus {
	bus := &bus{handlers: map[string][]func(*int){}}
	for i := 0; i < others; i++ {
		bus.handlers[fmt.Sprint("order.created.region", i)] = []func(*int){handler}
	}
	for i := 0; i < handlers*len(topics); i++ {
		topic := topics[i%len(topics)]
		bus.handlers[topic] = append(bus.handlers[topic], handler)
	}
	return bus
}

func (bus *bus) publish(topic string, event *int) {
	bus.RLock()
	handlers := bus.handlers[topic]
	bus.RUnlock()
	for _, handler := range handlers {
		handler(event)
	}
}

func (bus *bus) publishAll(count int) *int {
	calls := &make([]int, 32)[16]
	for i := 0; i < count; i++ {
		bus.publish(topics[i%len(topics)], calls)
	}
	return calls
}

func publishing(handlers, others, publishers int) func() float64 {
	return func() float64 {
		bus := newBus(handlers, others, func(calls *int) { *calls++ })
		return timeEach(func(count int) int {
			return sumOfParties(publishers, func(int) int { return *bus.publishAll(count / publishers) }) / handlers
		})
	}
}

func publishQueued(count int) int {
	events, done := make(chan *int, capacity), make(chan struct{})
	go func() {
		for calls := range events {
			*calls++
		}
		close(done)
	}()
	calls := newBus(1, 0, func(calls *int) { events <- calls }).publishAll(count)
	close(events)
	<-done
	return *calls
}

// A key belongs to one of a fixed set of goroutines.
func group(count int) int {
	var partitions [concurrency]chan int
	for i := range partitions {
		partitions[i] = make(chan int, capacity/concurrency)
	}
	bus := newBus(1, 0, func(number *int) { partitions[*number%keys%concurrency] <- *number })
	handled := make([]int, keys)
	sumOfParties(concurrency+1, func(index int) int {
		if index < concurrency {
			for number := range partitions[index] {
				expect(number/keys == handled[number%keys])
				handled[number%keys]++
			}
			return 0
		}
		for i := 0; i < count; i++ {
			bus.publish(topics[0], &i)
		}
		for _, partition := range partitions {
			close(partition)
		}
		return 0
	})
	return sum(handled)
}

// Closures, which are much quicker than a channel for each operator.
type iterator func() (int, bool)

func (next iterator) mapped(fn func(int) int) iterator {
	return func() (int, bool) {
		number, ok := next()
		if !ok {
			return 0, false
		}
		return fn(number), true
	}
}

func (next iterator) filtered(keep func(int) bool) iterator {
	return func() (int, bool) {
		for {
			if number, ok := next(); !ok || keep(number) {
				return number, ok
			}
		}
	}
}

func (next iterator) taken(left int) iterator {
	return func() (int, bool) {
		if left--; left < 0 {
			return 0, false
		}
		return next()
	}
}

func stream(numbers []int) (total int) {
	at := 0
	next := iterator(func() (int, bool) {
		if at++; at > len(numbers) {
			return 0, false
		}
		return numbers[at-1], true
	}).mapped(triple).filtered(isPositive).mapped(addOne).filtered(isPositive).taken(len(numbers))
	for number, ok := next(); ok; number, ok = next() {
		total = addTo(total, number)
	}
	return total / 4
}

func sumFrom(producers, count int, produce func(chan<- int)) (total int) {
	items := make(chan int, capacity)
	for i := 0; i < producers; i++ {
		go produce(items)
	}
	for i := 0; i < count; i++ {
		total += <-items
	}
	return
}

func sendAll(items chan<- int, numbers []int) {
	for _, number := range numbers {
		items <- number
	}
}

func buffer(numbers []int) int {
	return sumFrom(1, len(numbers), func(items chan<- int) { sendAll(items, numbers) })
}

func flatMap(numbers []int) int {
	runs := make(chan []int)
	go func() {
		for first := 0; first < len(numbers); first += innerItems {
			runs <- numbers[first : first+innerItems]
		}
		close(runs)
	}()
	return sumFrom(concurrency, len(numbers), func(items chan<- int) {
		for run := range runs {
			sendAll(items, run)
		}
	})
}

func mapParallel(numbers []int) (total int) {
	jobs, window := startPool(nil), make(chan chan int, 4*runtime.GOMAXPROCS(0))
	go func() {
		for _, number := range numbers {
			window <- submit(jobs, churn, number)
		}
		close(window)
		close(jobs)
	}()
	for reply := range window {
		total += <-reply
	}
	return
}

func streams(kernel func([]int) int) func(int) int {
	ones := make([]int, streamLength)
	for i := range ones {
		ones[i] = 1
	}
	return func(count int) (total int) {
		for ; count > streamLength; count -= streamLength {
			total += kernel(ones)
		}
		return total + kernel(ones[:count])
	}
}

func slots(producers int) func(int) int {
	return func(count int) int {
		return sumFrom(producers, count, func(items chan<- int) {
			for i := 0; i < count/producers; i++ {
				items <- 1
			}
		})
	}
}

func main() {
	runCase(map[string]func(int) int{
		"job_each":       jobEach,
		"job_batch":      jobBatches,
		"job_futures":    jobFutures,
		"service":        service,
		"publish_queued": publishQueued,
		"group":          group,
		"stream":         streams(stream),
		"buffer":         streams(buffer),
		"flat_map":       streams(flatMap),
		"map_parallel":   streams(mapParallel),
		"slot":           slots(1),
		"slot_shared":    slots(2),
	}, map[string]func() float64{
		"publish_10":   publishing(1, 10, 1),
		"publish_100K": publishing(1, 100000, 1),
		"publish_fan":  publishing(10, 10, 1),
		"publish_both": publishing(1, 10, 2),
	})
}
