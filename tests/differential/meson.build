# Each runs the same scenarios on two implementations, and compares what a program sees.
subdir('upstream')
subdir('tcp')
subdir('verbs')
