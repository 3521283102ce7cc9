"""Runs PTX that Hone did not write on the tests' interpreter, whole and with its waits broken."""
