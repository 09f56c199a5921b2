"""How people word a correction, in English and in Japanese."""

import re
from typing import NamedTuple

from hermesish.text import lazy_pattern


class Forms(NamedTuple):
    rule: re.Pattern[str]
    """A clause that is a rule by itself."""
    request: re.Pattern[str]
    """One that is a rule beside an objection, or a word such as "always"."""
    no_rule: re.Pattern[str]
    """One that looks like either, but is a courtesy or is about one thing in this task."""


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return lazy_pattern("|".join(alternatives), re.I)


# What an assistant does. "Don't worry" and "never give up" have other verbs.
_ACTIONS = (
    "abbreviate|add|address|alter|amend|answer|apologi[sz]e|append|ask|assume|auto-?\\w+|avoid"
    "|back up|begin|bold|bring up|build|bump|bypass|call|capitali[sz]e|catch|change|check|cite"
    "|comment|commit|confirm|convert|copy|create|default to|delete|deploy|disable|download|drop"
    "|dump|edit|e-?mail|end|execute|explain|fetch|follow|force(?:[- ]push)?|format|generate|give"
    "|go with|guess|hard-?code|hedge|import|include|indent|insert|install|introduce|invent|keep"
    "|leave|lecture|link|list|log|make up|make|mention|merge|mess with|mix|mock|modify|move|name"
    "|offer|omit|open|overwrite|pad|paste|pin|prefer|prefix|print|propose|publish|push|put|quote"
    "|read|rebase|recommend|refactor|refer to|reformat|remind|remove|rename|reorder|repeat|replace"
    "|reply|respond|restart|restate|rewrite|round|run|save|say|search|send|show|sign|skip|sort"
    "|speak|spell|split|squash|stage|start|state|stick (?:to|with)|store|suggest|summari[sz]e"
    "|suppress|swallow|switch|talk|tell|test|touch|translate|truncate|update|upgrade|use|wait"
    "|warn|wrap|write|sudo|rm|git|pip|npm"
)
_ACT = rf"(?:\w+ly |just |ever |only |go |try to )*(?:{_ACTIONS})\b"
_STYLE_VERB = (
    r"(?:use|stick (?:to|with)|go with|prefer|avoid|skip|omit|indent|spell|(?:answer|reply|respond"
    r"|speak|talk|write)(?: \w+){0,3} (?:in|with|using)|call me|address me|refer to me)\b"
)
_POINTER = (
    r"(?:it|them|that|this|those|these|him|her|so$|one|the (?:other|first|second|third"
    r"|last|previous|same|old|new|one|original|latter|former)|(?:lines?|option|step|number) \d+)\b"
)
_PLACE = r"(?:this|our|the|my) (?:project|repo(?:sitory)?|code ?base|team|folder|company|machine)"
_ANSWERS = r"(?:answers|replies|responses|messages|explanations|summaries|comments|commits)"
_BRIEF = r"(?:short|brief|concise|terse|direct|simple|formal|casual|polite|verbose|wordy|chatty)"
# What corrections are most often about. Next to a word of dislike, one of these is enough.
_TOPIC = (
    r"(?:emojis?|emoticons|bullets?(?: points| lists)?|head(?:er|ing)s|markdown|bold|tables|lists"
    r"|fluff|filler|waffle|jargon"
    r"|preambles?|disclaimers?|caveats|apolog\w+|flattery|compliments|small talk|pleasantries"
    r"|hedging|recaps?|summar(?:y|ies)"
    r"|follow-up questions|explanations|(?:em[- ]?)?dashes|exclamation (?:marks|points)|comments"
    r"|docstrings|semicolons|type (?:hints|annotations)"
    r"|mocks|placeholders|print statements|console\.logs?|tabs|spaces|spelling|units|metric"
    r"|imperial|celsius|fahrenheit|abbreviations)"
)
_PROGRAM = (
    r"(?:pip3?|uv|poetry|conda|pipenv|npm|npx|yarn|pnpm|bun|sudo|docker|podman|pytest|unittest"
    r"|jest|vitest|ruff|python3?)"
)
_CONVENTIONS = (
    r"(?:(?:all|your|our) )?(?:commit messages|commits|(?:branch|variable|function|file) names"
    r"|branches|tests|imports|comments"
    r"|docstrings|dates|times|prices|strings|indentation|answers|replies|responses"
    r"|code(?: blocks| examples)?|new files)"
)
_NOT = r"(?:do not|don'?t|pls don'?t)"

LEAD_IN = lazy_pattern(
    r"^(?:(?:[-*・]\s*"
    r"|(?:no+|nope|nah|not (?:quite|that|like that)|wrong|stop(?: it| that)?|again|once more|look"
    r"|listen|remember|reminder|note|rule|sorry|thanks|thank you|good|great|wait|hold on|right|well"
    r"|(?:that'?s|that is|this is) (?:wrong|not right|incorrect))\s*(?:[,.!:;—–-]+|$)\s*"
    r"|no+ (?=no\b|we\b|i\b|use\b|don'?t\b|do not\b|never\b|stop\b|not\b|please\b|always\b)"
    r"|(?:u+gh+|a+rgh+|oh|oi|hey|um+|hm+|wh?oa|ok(?:ay)?|actually|seriously|dude|ffs|omg|btw|fyi"
    r"|also|and|but|so|please|pl[sz]|kindly|just|come on|by the way|one (?:more )?thing|heads up"
    r"|for the (?:\w+ )time|as I (?:said|told you|mentioned)(?: before| earlier)?|like I said)"
    r"(?:[\s,.!:;—–]+|$)(?:- )?"
    r"|(?:いや+|いえ|いいえ|ううん|(?:違う|ちがう)+(?:よ|って)?|違います|ちがいます|そうじゃな(?:い"
    r"|くて)|だめ|ダメ"
    r"|待って|ちょっと(?:待って)?|あの|えっと|あと|それと|また|あ|おい|ごめん|すみません|お願い"
    r"|もう)"
    r"(?:[、,。！!…\s]+|$)"
    r"|(?:だから|ですから|(?:前|さっき|先ほど|以前|何度|何回)に?も(?:言|い|伝え|お伝えし)\w{1,5}?"
    r"(?:けど|が|ように))"
    r"[、,\s]*))+",
    re.I,
)
TRAILER = lazy_pattern(
    r"(?:,? (?:please|pl[sz]|thanks|thank you|thx)|, (?:ok(?:ay)?|remember|got it)\?"
    r"|[\s.!。！…])+$",
    re.I,
)
_SAID = (
    r"(?:i(?:'ve| have)? (?:already |just )?(?:told|asked) you|i(?:'ve| have)? (?:already "
    r"|just )?said(?: this| it)?"
)
_SAID += (
    r"|(?:did|have)n'?t i (?:tell|told|ask|asked) you"
    r"|how many times .{0,30}?(?:tell you|say(?: it| this)?))"
)
_SAID += r"(?: (?:before|already|twice|yesterday|earlier|last \w+|\w+ times))*[,:]?"
COMPLAINTS = [
    (lazy_pattern(pattern, re.I), instruction)
    for pattern, instruction in (
        (rf"^{_SAID} (?:not to|to not) ", "do not "),
        (rf"^{_SAID} (?:to |that )?", ""),
        (
            r"^(?:why (?:do|must) you (?:keep|insist on)|you keep|why are you still) (?=\w+ing)",
            "stop ",
        ),
        (r"^you(?:'re| are) still (?=using)|^you(?:'re| are) (?=\w+ing .* again\b)", "stop "),
        (r"^it(?:'d| would) be \w+ if you (?:did ?n[o']t|would ?n[o']t) ", "do not "),
        (r"^why do you always |^why (?:did|would) you (?=use \w+\W*$)", "do not "),
        (
            rf"^(?:(?:there'?s|there is) )?no need (?:for you )?to (?={_ACT})"
            rf"|^you (?:do not|don'?t) (?:need|have) to (?={_ACT})",
            "do not ",
        ),
        (
            r"^(?:let'?s not|(?:try|best|better|remember|make sure|be careful) not(?: to)?|you"
            r"(?:'re| are) not to) ",
            "do not ",
        ),
        (
            r"^(?:let'?s|try to|you (?:should|must|need to|have to)|you're (?:supposed|meant) to) "
            r"(?=avoid|stick|use|stop|always|never)",
            "",
        ),
        (r"^you (?:should|must|are supposed to) be using ", "use "),
        (
            r"^i(?:'d| would) (?:rather|prefer(?: it)?(?: if| that)?|like) you (?:to )?(?:used?"
            r"|stuck to) ",
            "use ",
        ),
        (
            r"^(?:again with|what'?s with|i'?m (?:sick|tired) of|i (?:really )?(?:hate|dislike"
            r"|can'?t stand|do not like|don'?t (?:like|want|need))|no need for)"
            rf" (?:all )?(?:the |these |those |your |any )?(?=(?:\w+ )?{_TOPIC}\b)",
            "no ",
        ),
        (
            r"^(?:なんで|なぜ|どうして)(?:また)?([!-~]+)を?使(?:う|った|ってる)(?:の"
            r"|んですか)?[?？]$",
            r"\1は使わないで",
        ),
        (r"^(?:can|could|would|will) (?:you|we|u) (?:please |pls |just |maybe )*not ", "do not "),
        (
            r"^(?:can|could|would|will) (?:you|we|u) (?:please |pls |just )*(?=stop|quit|avoid"
            r"|always|never|stick|drop|refrain)",
            "",
        ),
        (r"^would you (?:mind not|(?:kindly |please )?refrain from) (?=\w+ing)", "stop "),
        (r"^i (?:really )?(?:hate|dislike|don'?t like) (?:it )?when (?:you|u) ", "do not "),
        (
            r"^i(?:'d| would)? (?:rather|prefer(?: it)?(?: if| that)?|appreciate it if|wish) you "
            r"(?:did ?n[o']t|do ?n[o']t|would ?n[o']t|not) ",
            "do not ",
        ),
        (r"^i (?:do not|don'?t) (?:ever )?want you (?:to |(?=\w+ing))", "do not "),
        (
            r"^(?:you (?:should|must|are|may) ?n[o']t|you're not (?:supposed|allowed) to)(?: ever"
            r"| to)? (?!\w+ing)",
            "do not ",
        ),
        (
            r"^(?:i (?:want|need) you to|you (?:should|must|need to|have to)) (?=always|never"
            r"|stop)",
            "",
        ),
        (
            r"(?<=[てでな])(?:って|と)(?:前に|さっき|何度も)?も?(?:言っ|いっ|言い|お願いし|伝え)"
            r"(?:た|てる|ました|ている)\w{0,5}[?？]?$",
            "",
        ),
        (
            r"(?<=[てで])(?:もらえ|くれ|いただけ|頂け)(?:る|ない|ます|ません)(?:か|かな"
            r"|でしょうか)?[?？]?。?$",
            "ください",
        ),
    )
]

OBJECTION = _any_of(
    r"^(?:(?:oh|ugh|um|hmm|wait)\W+)?(?:no+|nope|nah|wrong|stop|again|not quite|not \w+[,.!]|u+gh+"
    r"|a+rgh+|ffs)(?:\W*$| ?[,.!:;—–-]| (?:no|we|i|you|use|it'?s|this|that|don'?t|do|not"
    r"|please)\b)",
    r"^(?:nope|nah|u+gh+|ffs|noo+)\b|\b(?:second|third|\w+th) time you",
    rf"\b{_SAID}|\bas i (?:said|told)|\blike i said|\bfor the (?:last|\w+(?:th|nd|rd)) time",
    r"\b(?:that'?s|that is|this is) (?:wrong|not (?:right|how|what))"
    r"|^(?:that'?s |that was )?(?:way |far |much )?too \w+",
    r"\byou(?:'ve|'re| have| are)? (?:keep|kept|forgot|still|always|\w+ .{0,40}\bagain)\b"
    r"|\bwhy (?:did|do|are) you\b",
    r"^(?:いや|いえ|いいえ|ううん|違う|ちがう|違います|ちがいます|そうじゃな|だめ|ダメ|だから"
    r"|ですから|また.{0,20}(?:てる|ている|た))",
    r"(?:前|さっき|先ほど|以前|何度|何回)に?も(?:言|い|伝え|お伝え)"
    r"|[てで](?:って|と)(?:言っ|いっ|言い)|(?:長|多|[硬堅固]|細か|くど)すぎ"
    r"|(?:回答|返事|説明)が長い|^(?:なんで|なぜ|どうして).*使",
)
FROM_NOW_ON = _any_of(
    r"\b(?:from now on|from here on|going forward|in (?:the )?future,|in future|next time,? (?!i\b)"
    r"|for future reference|as a rule|by default|ever again)",
    r"今後(?!の)|これから[はも]|次から|次回から|以後|以降は|二度と",
)
LASTING = _any_of(
    FROM_NOW_ON.pattern,
    rf"\b(?:every time|each time|whenever|at all times|in {_PLACE}|when(?: you)? \w+ing,|(?:when"
    r"|before|after) you"
    rf"|(?:all|your) {_ANSWERS}|(?:every|each) (?:answer|reply|response|commit))\b|\bin "
    r"(?:the )?future$",
    r"必ず|かならず|常に|毎回|いつも|[ると]ときは|る時は|る前に"
    r"|この(?:プロジェクト|リポジトリ|レポ)|うち(?:では|は|のチーム)",
)
THIS_ONCE = _any_of(
    r"\b(?:this (?:time|once|one|case)|for now|right now|yet|today|tonight|for the moment|just now"
    r"|for this (?!project|repo|codebase)\w+|until (?!i |you |the tests|ci ))\b",
    r"終わるまで|今回|今は|今だけ|今日は|まだ|とりあえず|一旦|いったん|ひとまず",
)
TASK = _any_of(
    r"^(?:(?:please|now|also|can you|could you|would you),? )*(?:(?:write|create|make|generate|give"
    r"|draft|compose|build|design|plan|suggest|recommend|find|tell|show|provide|implement"
    r"|add)(?: me| us)? "
    r"(?:an?|some|the|all|\d+|two|three|five|ten|about|how|what)\b"
    r"|(?:explain|describe|summari[sz]e|translate|rewrite"
    r"|rephrase|list|solve|calculate|fix|help|compare|imagine|continue"
    r"|convert)\b(?! (?:in|with) ))",
    r"^write (?!to me |in |with |them |it |all )(?!.*\b(?:in|not|with)\b.{0,20}$)"
    r"|\bwrite (?:me )?an? ",
    r"^(?:what|which|how|who|where|is|are|does|do you|should|can i)\b.*\?$",
    r"(?:を|について)(?:\w{0,6})(?:教えて|作って|考えて|作成して|翻訳して|要約して)",
)
NOT_ABOUT_WORK = _any_of(
    r"\b(?:act as|pretend|role-?play|you are an?|you're an?|let'?s play|in character|lyrics)\b",
    r"になりきっ|ロールプレイ",
)
REPORTED = _any_of(
    r"(?<!\bi )(?<!\bwe )(?<!\byou )\b(?:wrote|writes|says?|said|reads|told|tells|asked|advised)\b"
    r"(?: me| us)?(?:[,:]| quote| that| to| not| never| always| don'?t| we)",
    r"(?:と|って)(?:言われ|いわれ|書いてあ|書かれ|言って(?:た|い)|聞い|注意され|怒られ)|だそう"
    r"|らしい$",
)

# A file, an option or a name from code.
_CODE = r"(?:[\w-]*[._/(][a-z)][\w()./-]*|--[\w-]+)"
ENGLISH = Forms(
    rule=_any_of(
        rf"^(?:{_CODE},? not \S+|\S+,? not {_CODE})$|^my name is \w+,? not \w+$",
        r"^(?:i|we) prefer \S+(?: \S+)? over \S+$|^stick (?:to|with) ",
        r"^avoid (?!the |an? |it|this|that|is )\w|^we (?:indent|deploy|commit|format|lint"
        r"|test) with ",
        r"^(?:each|every) (?:pr|commit|function|answer|reply|change)\b.* (?:needs|must|should) ",
        rf"^in {_PLACE},? (?:all )?{_CONVENTIONS} (?!(?:are|is|keep) \w+ing|fail|do|never"
        r"|always f)",
        rf"^(?:before|after|when|whenever|every time) you \w+[^,]*, (?:please |always )*{_ACT}",
        rf"^(?!(?:i|he|she|they|it|is|no)\b).+ (?:from now on|going forward|only in {_PLACE})$",
        rf"^(?:all|every|everything)\b.* in {_PLACE} (?:\w+s|must|should|go)\b(?<!is)(?<!was)",
        r"^leave (?:out .*|.* out)$|^we (?:do not|don'?t|never) do (?!much|any)\w",
        rf"^(?:never|always|{_NOT})(?:,? ever)?,? {_ACT}",
        rf"^(?:never|{_NOT}) be (?:so |too )?{_BRIEF}|^always be {_BRIEF}"
        rf"|^be (?:more|less) {_BRIEF}$",
        rf"^(?:stop|quit|avoid|refrain from|no more|{_NOT}(?: keep| go)?) "
        r"(?!\w*thing\b)[\w-]+ing\b",
        r"^(?:no more|enough (?:with|of)|(?:stop|quit) with|(?:cut|drop|lose|skip|ditch|spare me)"
        r"(?: out)? the) \w",
        r"^no (?!one|problem|worries|idea|thank|way|need|matter|luck|rush|doubt|kidding|wonder"
        r"|clue|longer)"
        r"(?:[\w-]+ ){0,2}[\w-]+(?:(?<=s)|(?<=ing)|(?<=emoji)|(?<=markdown)|(?<=sudo))(?<! are )"
        r"(?:$| (?:in|here|ever|on|when|unless)\b|,)",
        rf"^we(?: (?:always|never|only|{_NOT}|no longer))+ {_ACT}",
        rf"^we (?:use|prefer)\b.*(?:\bhere\b|,? not \w|{_PLACE}| instead of | rather than )",
        r"^i (?:use|prefer) [\w.+-]+(?: [\w.+-]+)?,? not \w",
        rf"^(?:in |for |on )?{_PLACE},? (?:we )?(?:only |always |never |does ?n[o']t )?(?:uses?"
        r"|is on|runs on|prefers?|follows?|requires?)\b",
        rf"^{_STYLE_VERB}.*(?:,? not |, never | instead of | rather than | over \w+$| only$| here$"
        r"| everywhere$)",
        r"^(?:only use|use only|call me|address me|refer to me|(?:answer|reply|respond|speak"
        rf"|talk)(?: to me)?(?: only)? in|keep (?:your |the |all )?(?:\w+ )?{_ANSWERS})\b",
        r"^(?:ask|check with|confirm with|tell|warn|show)(?: me)?\b.* (?:before|whenever) ",
        r"^(?:no|not|never|avoid|forget|less|fewer|without|too (?:many|much)|(?:go )?easy on|cut "
        r"(?:down|back) on|tone down)(?: the| any| so many)?"
        rf"(?: \w+)? (?:{_TOPIC}|{_PROGRAM})(?:$|[,;]| (?:in|on|at|here|for|unless|when|or|and"
        r"|from)\b)",
        rf"(?:\b(?:{_TOPIC}|{_PROGRAM})\b.*,? (?:not|never|instead of|rather than) (?:{_TOPIC}"
        rf"|{_PROGRAM})$)",
        rf"^{_PROGRAM} is(?: not|n'?t) (?:what we|used|allowed)"
        rf"|^(?:this is|we're|we are) an? {_PROGRAM} (?:project|repo|shop)",
        rf"^{_CONVENTIONS} (?:should|must|need to|have to)(?: not|n'?t| always| never| all)? "
        rf"(?:be (?:in|written|under|kept|{_BRIEF}|lower)|go|use|start|follow|have|end)",
        rf"^only {_ACT}|^use \w+ instead$|^use {_PROGRAM} (?:for|to)\b",
        r"^(?:leave .* alone|(?:hands off|stay (?:out of|away from)|keep out of) .*)$",
        r"\b(?:is|are) (?:off[- ]limits|banned|forbidden|not allowed (?:here|in))"
        r"|\b(?:must|should) (?:never|always) be \w+(?:ed|en)\b",
        r"^[\w.+-]+(?: [\w.+-]+)?, (?:not|never) [\w.+-]+(?: [\w.+-]+)?,? (?:here|always"
        r"|everywhere)$",
        r"^i (?:hate|dislike|don'?t like|can'?t stand) (?:it )?when you\b",
        r"^(?:from now on|from here on|going forward|in (?:the )?future|next time),? (?:please "
        rf"|always |only )*(?:{_ACT}|be |no |never |{_NOT})",
    ),
    request=_any_of(
        rf"^{_CONVENTIONS} (?:are|is) (?!wrong|broken|\w+ing|not|still|fine|all|missing)",
        rf"^(?:only )?{_STYLE_VERB}",
        rf"^(?:we|i) (?:use|prefer|write|indent|run|deploy|are on|{_NOT} (?:use|want|like))\b"
        r"|^we're (?:on|using)\b",
        r"^no (?!\w+ing\b)[\w-]+,",
        rf"^(?:keep (?:it|them|things) |be (?:more |less )?){_BRIEF}",
        rf"^(?:make sure|be sure|remember)(?: to| you| that)? {_ACT}",
        rf"^{_ACT}.*\b(?:from now on|going forward|in (?:the )?future|every time|whenever"
        r"|by default|(?:before|after|when) (?:you|\w+ing)|first$|(?:every|each|all|your) \w+$)",
        r"^(?!(?:the|an?|my|its|i|is|do|in|on|at|to|\w+day)\b)[a-z.+-]+(?: (?!is|are|was"
        r"|do)[a-z.+-]+)?,? (?:not|instead of) (?!the |an? )[a-z.+-]+(?: [a-z.+-]+)?$",
        rf"^{_CONVENTIONS} (?:go|belong|live|start|end|use|follow|are (?:always|written|in))\b",
        rf"^(?:it'?s (?:always )?)?(?:[\w-]+ )?(?:{_TOPIC}|{_PROGRAM})(?: only| here| always)?$",
    ),
    no_rule=_any_of(
        rf"^(?:(?:we|only|stop|{_NOT}) )*(?!keep it|keep them)\w+ {_POINTER}(?!.*\b"
        r"(?:again|ever|without|folder|directory|files)\b)",
        rf"^(?:never|{_NOT}) (?:tell me (?:you|that|it|this)|say that|give up|make me|let|wait"
        r"|leave me|mention it|start$|stop|give in|keep me|miss)",
        r"^always (?:keep (?:going|pushing|smiling|trying)|remember|here|follow your)"
        r"|^never (?:run|put|read|quit) (?:into|across)",
        r"^(?:call me (?:crazy|old|when|back|later|if|at|tomorrow)|stop (?:worrying|dreaming"
        r"|kidding))|^no more (?:questions|changes|thanks|errors)",
        r"^no (?:\w+ ){1,2}(?:is|are|was|were)\b|\b(?:above|below|the one)\b"
        r"|^(?:do not|don'?t) \w+ (?:any|every)thing(?:$|,| else)",
        r"^no (?:\w+ )?(?:errors?|changes?|results?|news|questions|complaints|such|module|named"
        r"|plans|issues"
        r"|problems|regrets|warnings|failures|kids|pets)\b",
        r"^(?:cut|drop|skip) the (?:\w+ )?(?:table|column|database|test|line|step|row|branch"
        r"|commit|file)\b",
    ),
)

_POLITE = (
    r"(?:ください|下さい|くれ|ほしい|欲しい|ちょうだい|お願い(?:いた)?(?:します)?|いただきたい"
    r"|もらいたい)?"
    r"(?:です|んだ|んだけど)?(?:ね|よ|な)?$"
)
_CONVENTION = (
    r"(?:この(?:プロジェクト|リポジトリ|レポ|チーム|環境)|うち(?:のチーム)?|ここ|弊社)(?:では|は)"
)
_JAPANESE_TOPIC = (
    r"(?:絵文字|顔文字|前置き|敬語|挨拶|コメント|要約|まとめ|謝罪|説明|解説|箇条書き|見出し|太字"
    r"|確認|お世辞|注意書き|[んま]付け|専門用語|セミコロン)"
)
_JAPANESE_CONVENTIONS = (
    r"(?:返事|返答|回答|コメント|コミットメッセージ|インデント|日付|時刻|単位|金額|文体|語尾|"
    r"(?:変数|関数|ブランチ|ファイル)名|パッケージ管理)"
)
JAPANESE = Forms(
    rule=_any_of(
        r"(?:うち|ここ|チーム|プロジェクト)の(?:ルール|決まり|方針|規約)(?:です|だ|なんだ"
        r"|なの)?よ?$",
        rf"{_CONVENTION}.+(?:のみ|だけ)(?:です|だ)?{_POLITE}",
        rf"^{_JAPANESE_TOPIC}が?多すぎ(?:る|ます)?{_POLITE}",
        r"(?:ないで(?:おいて)?|ないようにして|ないように?|ようにして|ないこと|んといて|やめて|"
        r"(?<=の[はを])止めて"
        rf"|やめましょう|やめよう|避けて|控えて|省いて|ご遠慮|お控え){_POLITE}",
        r"(?:[をはに].*[るうくすむぶ](?<![いれあな]る)|使う|する|入れる|謝る)な(?:よ|って)?$",
        r"ない(?:方針|ルール|決まり|運用)(?:です|だ)?よ?$",
        rf"^\w{{1,8}}[はも](?:もう)?(?:いらない|要らない|いりません|不要)(?:です)?{_POLITE}",
        rf"(?:ので|から).*(?a:{_PROGRAM}) ?を?使って{_POLITE}",
        r"(?:禁止|厳禁|ng|(?:ては|ちゃ|では|じゃ|のは|[a-z]は)(?:絶対に?)?(?:だめ|ダメ|駄目"
        rf"|いけない|いけません))(?:で|だ|だって|です|にして)?{_POLITE}",
        rf"{_JAPANESE_TOPIC}.{{0,6}}(?:いらない|要らない|いりません|不要|なしで|無しで|抜きで"
        r"|なくて(?:いい|良い|大丈夫)|結構|減らして|少なめ[にで]|控えめ[にで]|嫌い)(?:です"
        rf"|だ)?{_POLITE}",
        rf"(?:いちいち|毎回|わざわざ|勝手に).*(?:なくて(?:も)?(?:いい|良い|大丈夫)|ない){_POLITE}",
        rf"(?:要点|結論|差分|コード)(?:だけ|のみ|から)(?:に|で)(?:して|いい)?{_POLITE}",
        r"(?:じゃなくて?|ではなくて?|でなく|の代わりに|ずに?).+(?:使って|使う(?:こと|ように)?"
        rf"|使え|書いて|答えて|話して|呼んで|統一して|統一で){_POLITE}",
        rf"{_CONVENTION}.*(?:使|統一|書[くきい]|禁止|採用|ルール|決まり|管理|インデント)",
        r"(?:必ず|かならず|常に|毎回|今後(?!の)|これから[はも]|次から|次回から|以後|以降は).*"
        r"(?:[てで]"
        rf"|こと|ように|しろ){_POLITE}",
        r"(?:[とで]呼んで|って呼んで|[にで]統一して|(?:語|口|体|調)で(?:答えて|話して|返事して"
        rf"|返して)){_POLITE}",
        rf"^{_JAPANESE_CONVENTIONS}は.+(?:[てでに]|こと){_POLITE}",
    ),
    request=_any_of(
        r"(?:使って|使う|使います|使ってる|使っている|使っています|書いて|答えて|話して|確認して"
        r"|聞いて|ようにして|短くして|短く|簡潔に(?:して)?|使わない|使いません)(?:の|んだ"
        rf"|んです)?{_POLITE}",
        rf"[a-z]+ ?(?:じゃなくて?|ではなくて?) ?[a-z]+ ?(?:で|だ|にして)?{_POLITE}",
        rf"^{_JAPANESE_CONVENTIONS}は.+(?:です|だ){_POLITE}"
        rf"|^(?a:{_PROGRAM})(?:だ|です|で){_POLITE}",
        rf"(?a:{_PROGRAM})(?:だってば?|でやって|でお願い|にして|[はを]?使って(?:い?ない|いません))"
        rf"{_POLITE}|(?:使わ|書か|[付つ]け)なくていい{_POLITE}",
        rf"(?:ときは|時は|前に).+[てで]{_POLITE}",
    ),
    no_rule=_any_of(
        r"(?:心配|気に|無理|遠慮|誤解|勘違い|びっくり|がっかり|期待|緊張|内緒に|秘密に|ばかに"
        r"|バカに)は?(?:し|なさら)ないで",
        r"(?:止め|笑わ|怒ら|泣か|驚か|忘れ|諦め|あきらめ|慌て|焦ら|急が|負け|行か|死な|引か"
        r"|からかわ"
        r"|責め|見捨て|落ち込ま|遅れ)ない",
        r"^(?:それ|これ(?!から)|あれ|そこ|そっち|こっち|そんな|そう|その(?!ファイル|フォルダ))"
        r"|\d+行目"
        r"|[番つ]目|さっきの|のほう|の方",
        r"^(?:この|あの)(?!プロジェクト|リポジトリ|レポ|チーム|環境|ファイル|フォルダ"
        r"|ディレクトリ)\w{1,6}は",
        r"よろしく|気を[つ付]けて|元気で|頑張|がんば|(?:仕事|会社|酒|タバコ|たばこ|煙草"
        r"|冗談)[をは]?(?:やめ|止め|控え)",
    ),
)

NAMES_A_FILE = _any_of(_CODE, r"\b(?:folder|directory|files)\b")
SCOPE = lazy_pattern(
    r"\b(?:everywhere|anywhere|(?:any|every|all(?: my)?) (?:project|repo)s?)\b|どこでも"
    r"|どのプロジェクト"
    rf"|(?P<here>\bhere\b(?! on)|\b{_PLACE}\b|この(?:プロジェクト|リポジトリ|レポ|フォルダ)"
    r"|ここで?は|うち(?:では|は))",
    re.I,
)
REASON = lazy_pattern(
    r"[,;]? (?:because|since|as it|(?<=[,;] )(?:it|they|that)(?:'s|'re)?) .*"
    r"|^.{2,40}?(?<![てで次])(?:から|ので)、",
    re.I,
)
SIDE_BREAK = lazy_pattern(
    r"[,;:] +| *[—–] *| -+ | (?=(?:but )?(?:instead of|rather than) )"
    r"|(?<!\bdo)(?<!\bis)(?<!\bare)(?<!\bdoes) (?=not )"
    r"| (?:and|but) (?=never|don'?t|do not|always|use)|(?<=ないで)(?!く|下|ね|ほ|欲|お|い)、?"
    r"|(?<=[ゃはで]なく)て?、?"
    r"|(?<=わず)に?、?|(?<=代わりに)、?|(?<=やめて)、|(?<=禁止)、",
    re.I,
)
CONDITION = lazy_pattern(
    r"^(?:if|when|whenever|unless|until|before|after|except|without|only (?:if|when)|for (?!this))",
    re.I,
)
NEGATION = _any_of(
    rf"\b(?:never|{_NOT}|does ?n[o']t|not|no(?: more| longer)?|stop|quit|avoid|refrain from"
    r"|instead of|rather than|enough"
    r"|(?:cut|drop|lose|skip|ditch)(?= the)|alone|hands off|out of|away from|off[- ]limits|banned"
    r"|forbidden|hate|dislike|out$|forget|less|fewer|too (?:many|much)|easy on|tone down)\b",
    r"ない|多すぎ|なくて(?=も?(?:いい|良い|大丈夫))|減らして|嫌い|ません|んといて|やめ|止めて"
    r"|避けて|控え"
    r"|省いて|遠慮|禁止|厳禁|だめ|ダメ|駄目|不要|なし|無し|抜き|(?:じゃ|では|で)なく|代わりに|わず"
    r"|な(?:よ)?$",
)
FILLER = _any_of(
    rf"\b{_PLACE}\b|\bfrom (?:now|here) on\b|\bgoing forward\b|\bin (?:the )?future\b"
    r"|\bnext time\b",
    r"(?<![\w./-])(?:us(?:e[sd]?|ing)|always|never|ever|stop|quit|avoid|instead|rather|prefer"
    r"|stick|dont|anymore|everywhere"
    r"|anywhere|add(?:ing)?|put(?:ting)?|includ(?:e|ing)|writ(?:e|ing)|run(?:ning)?|mak(?:e|ing)"
    r"|sure|want|like|need|must|things?"
    rf"|something|anything|stuff|{_ANSWERS}(?<!comments)(?<!commits)|answer|reply|respond|enough"
    r"|pl[sz])(?![\w/-]|\.\w)",
    r"この(?:プロジェクト|リポジトリ|レポ)|今後|以後|以降|次回?から|必ず|常に|毎回|絶対|二度と"
    r"|使用?|禁止|不要|お願い|下さい|欲しい|書[かきくい]|[付入][けれ]|実行|ダメ",
)

_IMPERATIVE = lazy_pattern(
    rf"(?:(?:{_ACTIONS})(?<!sudo)(?<!git)(?<!pip)(?<!npm)(?<!\brm)|never|always|do|don'?t|stop"
    r"|quit|no|be|we|i|only|from|in|for|when"
    r"|before|after|this|our|the|going|next|enough|cut|lose|stay|too|you)\b|.*(?:ないで|禁止"
    r"|やめて|必ず)",
    re.I,
)


def is_imperative(text: str) -> bool:
    """Whether it starts as an instruction does."""
    return _IMPERATIVE.match(text) is not None
