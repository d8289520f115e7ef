package main

func Example() {
	main()
	// Output: order 1, version 2, to Na Kampě 1: [{tea 2} {cup 2}]
}
