"""The simulator that the command runs for a live environment. It passes the request to the user's process, and prints the answer.

It starts for each call, so it imports only from the standard library.
"""

import json
import os
import sys
from multiprocessing.connection import Client


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        address, key = json.load(file)
    with Client(address, authkey=bytes.fromhex(key)) as connection:
        connection.send({name: value for name, value in os.environ.items() if name.startswith("DPGPD_")})
        while isinstance(message := connection.recv(), str):
            print(message, end="", flush=True)
    sys.exit(message)


if __name__ == "__main__":
    main()
