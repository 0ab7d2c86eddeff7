"""Each module asks a study one or two questions, and answers with a `Section`."""
