package main

func Example() {
	main()
	// Output:
	// Czech and recent: 1 Kettle
	// 5 stars for Kettle
}
