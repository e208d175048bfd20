"""Usage: frames.py rest | spin | raise KIND | handle | hook | exit | fault. Python's frames, for every release from 3.7.

rest: threads wait in all kinds of frames. SIGUSR1 has faulthandler write their stacks to the file "oracle".
spin: one thread calls and returns all the time, and holds the GIL.
"""
import ctypes
import faulthandler
import os
import signal
import sys
import threading
import time

forever = threading.Lock()
forever.acquire()


def ready():
    os.write(1, b"ready\n")


def generate():
    yield [
        forever.acquire()  # in a comprehension
        for _ in range(1)
    ]


class Größe:
    def __init__(self, waits):
        if waits:
            next(generate())


def 等待():
    # The interpreter replaces a constructor that has been called often by a shim.
    for turn in range(200):
        Größe(turn == 199)


def compare(_one, _other):
    time.sleep(600)  # in a callback
    return 0


def sort():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(2, 1), 2, 4, callback)  # calls C


def far():
    exec(compile("\n" * 5000 + "forever.acquire(" + "\n" * 300 + ")", "generated.py", "exec"))


def leaf(number):
    return number + 1  # the leaf


def branch(number):
    return leaf(number)  # the branch


def spin():
    while True:
        branch(1)  # the trunk


def fail(kind):
    if kind == "value":
        raise ValueError("shard 7 is corrupt on " + os.environ["SLURM_PROCID"] + "\x1b[2J")
    if kind == "file":
        open("/no/such/file")
    return {}[1, "two"]


mode = sys.argv[1]
if mode == "rest":
    faulthandler.register(signal.SIGUSR1, open("oracle", "w"))
    for name, target in ("größe", 等待), ("sorter", sort), ("far", far):
        threading.Thread(target=target, name=name, daemon=True).start()
    time.sleep(0.2)
    ready()
    time.sleep(600)  # rests
if mode == "spin":
    ready()
    spin()
if mode == "raise":
    time.sleep(0.3)
    fail(sys.argv[2])
if mode == "handle":
    time.sleep(0.3)
    try:
        fail("key")
    except KeyError:
        sys.excepthook(*sys.exc_info())
    thread = threading.Thread(target=fail, args=("key",))
    thread.start()
    thread.join()
if mode == "hook":
    sys.excepthook = lambda *exception: (sys.__excepthook__(*exception), os._exit(3))
    time.sleep(0.3)
    fail("key")
if mode == "exit":
    time.sleep(0.3)
    sys.exit(0)
if mode == "fault":
    ctypes.CDLL(None).strlen(None)  # faults
