"""The algorithms of Ekstrand and Pera 2017. Each is built as `Model(rows, random, ...)`."""
