"""The examples in the README and the manual, for tests to run."""

import re

from programs import ROOT


def code_blocks(page, language, address):
    """The blocks of one language, aimed at the test's own server."""
    text = (ROOT / page).read_text()
    blocks = re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [re.sub(r"(127\.0\.0\.1|localhost):50051", address, b) for b in blocks]


def needs_torch(block):
    return re.search(r"^(import|from) .*torch", block, re.MULTILINE) is not None


def promised_output(block):
    """What the comments beside `print` say that it prints."""
    return re.findall(r"^\s*print\(.*\)  # (.*)$", block, re.MULTILINE)
