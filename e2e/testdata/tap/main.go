// Command tap relays connections from its first address to its second, and
// prints every byte that goes that way.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	for err == nil {
		var conn net.Conn
		conn, err = listener.Accept()
		if err == nil {
			go relay(conn, os.Args[2])
		}
	}
	log.Fatal(err)
}

func relay(from net.Conn, address string) {
	defer from.Close()
	to, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, io.TeeReader(from, os.Stdout))
	}()
	_, _ = io.Copy(from, to)
}
