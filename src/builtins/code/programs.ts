/** Values as tagged JSON. Whatever the other side writes, reading it builds only built-in types. */
const WIRE = String.raw`
import json, os, socket, sys

job = json.load(sys.stdin)
address = "\0" + job["address"]
LISTS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}

def pack(value):
    if value is None or isinstance(value, (bool, float, str)):
        return value
    if isinstance(value, int):
        return ["int", hex(value)]
    if isinstance(value, complex):
        return ["complex", [value.real, value.imag]]
    if isinstance(value, (bytes, bytearray)):
        return ["bytes", value.hex()]
    if isinstance(value, dict):
        return ["dict", [[pack(key), pack(each)] for key, each in value.items()]]
    for name, kind in LISTS.items():
        if isinstance(value, kind):
            return [name, [pack(each) for each in value]]
    if type(value).__module__ == "numpy":
        return pack(value.tolist())
    if isinstance(value, range):
        return ["range", [value.start, value.stop, value.step]]
    if hasattr(value, "__next__"):
        return ["iterator", [pack(each) for each in value]]
    raise TypeError("not a plain value")

def unpack(data):
    if data is None or type(data) in (bool, float, str):
        return data
    name, content = data
    if name == "int":
        return int(content, 16)
    if name == "complex":
        return complex(*map(float, content))
    if name == "bytes":
        return bytes.fromhex(content)
    if name == "range":
        return range(*map(int, content))
    if name == "dict":
        return {unpack(key): unpack(each) for key, each in content}
    return (iter if name == "iterator" else LISTS[name])([unpack(each) for each in content])

def send(value, dumps=json.dumps):
    channel.write(dumps(pack(value)).encode() + b"\n")
    channel.flush()

def receive(loads=json.loads):
    return unpack(loads(channel.readline(2 ** 25)))
`;

/** Holds the tests. It exits with 0 only if `check` returns, and with 2 if the task itself is at fault. */
export const CHECKER = String.raw`${WIRE}
import builtins, random

listener = socket.socket(socket.AF_UNIX)
listener.bind(address)
listener.listen()
channel = None
used_reference = False

def candidate(*args, **named):
    global channel
    # A fault of the other side ends this process, since a test may catch any exception.
    try:
        if not channel:
            channel = listener.accept()[0].makefile("rwb")
            listener.close()
            receive()
        send((args, named))
        raised, value = receive()
        kind = raised and getattr(builtins, value)
        if raised and not issubclass(kind, Exception):
            os._exit(1)
    except BaseException:
        os._exit(1)
    if raised:
        raise kind.__new__(kind)
    return value

def run_tests(name_is_reference):
    scope = {"__name__": "tests"}
    random.seed(0)
    # Helpers come from the prompt, never from the solution, which could bend them to its answers.
    try:
        prompt = compile(job["prompt"] + job["canonical_solution"], "prompt", "exec")
    except SyntaxError:
        prompt = compile(job["prompt"] + "\n    pass", "prompt", "exec")
    exec(prompt, scope)
    canonical = scope.get(job["entry_point"])

    def reference(*args, **named):
        global used_reference
        used_reference = True
        return canonical(*args, **named)

    scope[job["entry_point"]] = reference if name_is_reference else candidate
    exec(compile(job["test"], "test", "exec"), scope)
    scope["check"](candidate)

try:
    # By the function's own name a test may mean the canonical solution or the module, so both must pass.
    run_tests(bool(job["canonical_solution"]))
    if used_reference:
        run_tests(False)
    if not channel:
        raise RuntimeError("They never call the function.")
except BaseException:
    # Until the module has been called, no failure can be its doing.
    if channel:
        os._exit(1)
    sys.excepthook(*sys.exc_info())
    os._exit(2)
os._exit(0)
`;

/** Holds the solution, and answers the checker's calls. */
export const RUNNER = String.raw`${WIRE}
import time, types

connection = socket.socket(socket.AF_UNIX)
while connection.connect_ex(address):
    time.sleep(0.002)
channel = connection.makefile("rwb")
for output in 1, 2:
    os.dup2(os.open(os.devnull, os.O_WRONLY), output)
module = sys.modules["solution"] = types.ModuleType("solution")
exec(compile(job["code"], "solution.py", "exec"), vars(module))
function = getattr(module, job["entry_point"])
send(None)
while True:
    args, named = receive()
    try:
        reply = False, function(*args, **named)
    except Exception as error:
        reply = True, next(kind.__name__ for kind in type(error).__mro__ if kind.__module__ == "builtins")
    send(reply)
`;
