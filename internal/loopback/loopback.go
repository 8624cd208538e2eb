// Package loopback finds addresses for the servers that tests and benchmarks start.
package loopback

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
)

var lastPort atomic.Int32

// FreeAddress returns a loopback address that stays free across a restart. Its
// port is below those that the kernel hands out, in a range chosen by process id.
func FreeAddress() (string, error) {
	for range 1000 {
		address := fmt.Sprint("127.0.0.1:", 10000+(os.Getpid()*509+int(lastPort.Add(1)))%22000)
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("no free port")
}
