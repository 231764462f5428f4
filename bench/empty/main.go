// Command empty does nothing. Its run is the floor for the start-up of a command.
package main

func main() {}
