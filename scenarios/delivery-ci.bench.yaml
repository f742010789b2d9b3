# The dispatcher of delivery.yaml or campus.yaml is a program of its own. Each run starts it, and waits for it in lockstep.
programs:
  server: {command: [python, delivery_server.py]}
outside: [dispatcher]
