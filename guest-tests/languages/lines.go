// Writes many lines, each with a system call, and uses the FPU for one in four.
package main

import (
	"fmt"
	"math"
	"runtime"
)

func main() {
	for i := 0; i < 400; i++ {
		if i%4 == 0 {
			fmt.Println(math.Sin(float64(i)))
		} else {
			fmt.Println(i)
		}
		runtime.Gosched()
	}
}
