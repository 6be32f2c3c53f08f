import json
import sys
import traceback


def serve_calls(functions):
    """Calls the functions of the dict `functions`, with one JSON request and one reply per line."""
    for line in sys.stdin:
        call, arguments = json.loads(line)
        try:
            reply = json.dumps({"result": functions[call](**arguments)})
        except Exception as error:
            reply = json.dumps({"error": f"{error!r} at {traceback.extract_tb(error.__traceback__)[-1]}"})
        print(reply, flush=True)
