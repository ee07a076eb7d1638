"""A browser whose user approves whatever it shows: `oauth_browser.py JOURNAL URL`."""

import sys
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

with Path(sys.argv[1]).open("a") as journal:
    journal.write('{"event": "opened"}\n')
build_opener(ProxyHandler({})).open(sys.argv[2]).close()
