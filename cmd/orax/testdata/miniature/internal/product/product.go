package product

const Version = "1.2.3"
