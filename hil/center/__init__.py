"""The center: starts the hosts, conducts the run, joins subnets and carries out operators' commands."""
