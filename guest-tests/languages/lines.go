// Writes many lines, and yields after each.
package main

import (
	"fmt"
	"math"
	"syscall"
)

func main() {
	for i := 0; i < 100; i++ {
		if i%4 == 0 {
			fmt.Println(math.Sin(float64(i)))
		} else {
			fmt.Println(i)
		}
		syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0)
	}
}
