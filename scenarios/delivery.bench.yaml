# The dispatcher of delivery.yaml or campus.yaml is a program of its own, which each run starts.
programs:
  server: {command: [python, delivery_server.py]}
outside: [dispatcher]
