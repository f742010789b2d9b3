# The dispatcher of delivery.yaml or campus.yaml is a program of its own: python delivery_server.py mqtt://127.0.0.1:1883
broker: mqtt://127.0.0.1:1883
outside: [dispatcher]
