// The server of server.h, in Go.
package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
)

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n")

func fib(n int) int {
	if n < 2 {
		return n
	}
	if n < 24 {
		return fib(n-1) + fib(n-2)
	}
	forked := make(chan int, 1)
	go func() { forked <- fib(n - 1) }()
	return fib(n-2) + <-forked
}

func converse(connection net.Conn, echoes bool, size int) {
	defer connection.Close()
	buffer := make([]byte, size)
	for {
		got, err := connection.Read(buffer)
		if err != nil {
			return
		}
		answer := reply
		if echoes {
			answer = buffer[:got]
		} else if bytes.HasPrefix(buffer, []byte("GET /fib")) && fib(34) != 5702887 {
			os.Exit(3)
		}
		connection.Write(answer)
	}
}

func main() {
	echoes, size := os.Args[1] == "echo", 1024
	if echoes {
		size = 65536
	}
	workers, _ := strconv.Atoi(os.Args[2])
	runtime.GOMAXPROCS(workers)
	listener, err := (&net.ListenConfig{KeepAlive: -1}).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	for {
		connection, err := listener.Accept()
		if err != nil {
			panic(err)
		}
		go converse(connection, echoes, size)
	}
}
