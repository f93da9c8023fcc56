"""Register databases given with `--schema`."""

import re
from collections.abc import Iterator
from random import Random

from fuzz.commands import CommandRunner
from fuzz.folders import packed_folder
from fuzz.mutations import in_text
from fuzz.samples import plain_trace, shared
from rkdiff.hardware.rules_ng import parse_schema
from rkdiff.util import paths

_COMMANDS = (
    "decode {other} --schema {input}", "decode {other} --schema {input} --state --html {page}",
    "decode {other} --schema {input} --emit", "decode {other} --schema {input} --state --json",
    "diff {other} {other} --schema {input} --no-run", "explain 0x02010000001b1040 --schema {input}",
    "diff {other} open:c16_h5_w6_oc8_k3 --schema {input} --html {page}", "explain DATA_BANK --schema {input}",
    "explain CNA --schema {input} --json",
)  # fmt: skip
_EVERY_FEATURE = b"""<database xmlns="http://nouveau.freedesktop.org/" xmlns:rk="urn:rkdiff">
<import file="input"/>
<enum name="target"><value name="CNA" value="0x200"/><value name="DPU" value="0x1000"/></enum>
<bitset name="banks"><bitfield name="DATA_BANK" low="0" high="3" add="1"/></bitset>
<domain name="CNA">
<reg32 name="CBUF_CON0" offset="0x1040" type="banks" rk:chips="rk3588"><doc>Banks.</doc></reg32>
<array name="SIZES" offset="0x1020" length="2" stride="4">
<reg32 name="SIZE" offset="0"><bitfield name="ON" pos="0"><value name="YES" value="1"/></bitfield></reg32>
</array>
<stripe><reg64 name="FEATURE_DATA_ADDR" offset="0x1070" type="address" shr="4"/></stripe>
<reg32 name="PAD_CON1" offset="0x1184" low="0" high="31" type="int" length="1"/>
</domain>
<domain name="DPU">
<reg32 name="DST_BASE_ADDR" offset="0x4020"><bitfield name="DST_BASE_ADDR" low="0" high="31" type="address"/></reg32>
<reg32 name="DATA_FORMAT" offset="0x4010"><bitfield name="OUT_PRECISION" low="29" high="31" type="target"/></reg32>
<reg32 name="DST_SURF_STRIDE" offset="0x4024">
<bitfield name="DST_SURF_STRIDE" low="4" high="31" rk:atom-bytes="16"/>
</reg32>
</domain>
</database>"""
_ATTRIBUTE = re.compile(rb'(?<==")[^"]*(?=")')
_OTHER_CHIPS = {b"NPU_SET_": "mesa/ethosu-conv", b"NN_": "mesa/etnaviv-conv"}


def seeds() -> Iterator[bytes]:
    yield _EVERY_FEATURE
    for path in (*sorted(paths.shipped("schemas").glob("*.xml")), *shared("registers/*.xml")):
        yield re.sub(rb'(?s)<doc>.*?</doc>| brief="[^"]*"|<!--.*?-->', b"", path.read_bytes())


def mutate(content: bytes, random: Random) -> bytes:
    """Mostly in the value of an attribute, which leaves the XML well-formed."""
    values = list(_ATTRIBUTE.finditer(content))
    if not values or random.random() < 0.3:
        return in_text(content, random)
    old = random.choice(values)
    new = random.choice(values)[0] if random.random() < 0.4 else in_text(old[0], random)
    return content[: old.start()] + new + content[old.end() :]


def check(content: bytes, runner: CommandRunner) -> None:
    parse_schema(content)
    dumps = [path for word, pattern in _OTHER_CHIPS.items() if word in content for path in shared(pattern)]
    runner.run(_COMMANDS, content, packed_folder(dumps[0]) if dumps else plain_trace())
