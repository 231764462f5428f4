# The tests add this to every stack, so that no name is asked of a resolver outside.
services:
  edge:
    dns: [127.0.0.1]
