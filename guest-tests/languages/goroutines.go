// Sums on several goroutines, between sleeps, which Go's runtime times with epoll.
package main

import (
	"fmt"
	"math"
	"time"
)

func main() {
	var sums [4]chan float64

	for part := range sums {
		sums[part] = make(chan float64)
		go func(part int) {
			sum := 0.0
			for i := 1; i < 200000; i++ {
				sum += math.Sin(float64(i+part)) / float64(i)
				if i%50000 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
			sums[part] <- sum
		}(part)
	}
	for _, sum := range sums {
		fmt.Printf("go %x\n", <-sum)
	}
}
