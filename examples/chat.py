"""Chats with an exported language model: python examples/chat.py FOLDER

optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

import hone

LONGEST_REPLY = 256

folder = Path(sys.argv[1])
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
end_of_turn = tokenizer.token_to_id("<|im_end|>")
session = hone.load(folder / "model.onnx").session(capacity=4096)

unseen = "<|im_start|>system\nYou are a helpful assistant."
for line in sys.stdin:
    unseen += f"<|im_end|>\n<|im_start|>user\n{line.strip()}<|im_end|>\n<|im_start|>assistant\n"
    *prompt, token = tokenizer.encode(unseen).ids
    session.feed([prompt])  # The earlier turns are in the cache already.
    reply: list[int] = []
    shown = unseen = ""
    while True:
        token = int(np.argmax(session([[token]])[0, -1]))
        if token == end_of_turn or len(reply) == LONGEST_REPLY:
            break
        reply.append(token)
        text = tokenizer.decode(reply).rstrip("\ufffd")  # A character may take several tokens.
        print(text[len(shown) :], end="", flush=True)
        shown = text
    print()
