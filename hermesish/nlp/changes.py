"""Signs that a statement replaces an earlier one."""

from hermesish.nlp.tokenizer import normalize
from hermesish.text import lazy_pattern

_CHANGE = lazy_pattern(
    r"\b(?:no longer|any ?more|these days|nowadays|as of|from (?:now|today|next|this)|instead"
    r"|after all|actually|correction|update|scratch that|turns out|used to|(?<!^)now|new|ex|former"
    r"|chang(?:ed|ing|e of)|mov(?:ed|ing)|switch(?:ed|ing)|swapped|replac(?:ed|ing|es)|renamed"
    r"|rescheduled|postponed|pushed (?:back|to)|brought forward|cancell?ed|called off|(?:is|'s) off"
    r"|quit|stopped|g[ai]ve[n]? up|dropped|left|leaving|sold|broke up|split up|divorced|retired"
    r"|passed away|died|started|joined|became|promoted|migrated|upgraded|traded|got rid"
    r"|(?:pull|back|dropp)(?:ed|ing) out|withdr[ae]wn?|wrong|mistake|i meant|(?<=, )not|ditched"
    r"|t(?:ook|akes|aking|aken) over|(?:gone|went) (?:up|down|back)|back (?:on|to)"
    r"|(?:increas|rais|lower|reduc|doubl|halv)ed)\b"
    "|[変代替][わえ更]|交代|になっ|になり|ことにし|[や辞止]め[たてまる]|引っ?越|転[職勤居校]|異動|退職|移[っり行転]"
    "|乗り?換|延期|中止|キャンセル|訂正|間違|じゃなくて|ではなく|辞退|別れ|離婚|売っ|手放|新し|後任|今は|今後|これから|やっぱり|実は"
    "|なくな|もう.{0,20}(?:ない|ません)|[上下]が[っり]|増え|減っ|増や|減ら"
)
# Facts of which a person has one at a time, and whose change is seldom told in the same words.
_ATTRIBUTES = {
    "home": lazy_pattern(
        r"\b(?:i|we)(?:'m|'re|'ve| am| are| have)?(?: \w+ly| just| now)? (?:live|living|based"
        r"|(?:mov|relocat)(?:ed|ing) (?:to|house|into|back))\b|\b(?:my|our) (?:new )?address\b"
        "|住[んみむ所]|引っ?越|在住"
    ),
    "job": lazy_pattern(
        r"\bi(?:'m| am)? (?:now )?work(?:ing)? (?:at|for|as)\b|\b(?:my|new) (?:job|employer)\b"
        r"|\bi(?:'ve| have)? (?:just )?(?:started at|resigned)\b|勤[めて務]|働いて|転職|退職|入社"
    ),
    "manager": lazy_pattern(
        r"\bmy (?:new |line )*(?:manager|boss|supervisor)\b|\breport(?:ing)? to\b|上司|上長"
    ),
}


def tells_of_change(sentence: str) -> bool:
    return _CHANGE.search(normalize(sentence)) is not None


def attributes(sentence: str) -> set[str]:
    normalized = normalize(sentence)
    return {name for name, pattern in _ATTRIBUTES.items() if pattern.search(normalized)}
