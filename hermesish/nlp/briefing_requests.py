"""Recognises a message that asks what is coming up, such as "anything I should know today?"."""

from datetime import date, timedelta

from hermesish.nlp.dates import period_ago
from hermesish.nlp.tokenizer import normalize_line
from hermesish.text import lazy_pattern

_MAX_CHARACTERS = 300
_USUAL_DAYS = 14
_WHEN = (
    r"(?:(?:for|on) )?(?:today|tonight|tomorrow|soon|(?:this|next|the) (?:morning|afternoon|evening"
    r"|week(?:end)?|month|few days)|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_THINGS = r"(?:deadline|appointment|birthday|anniversar(?:y|ie)|reminder|meeting|plan)s?"
_REQUEST = lazy_pattern(
    rf"\banything (?:\w+ )?(?:(?:that )?(?:i|we) (?:should|need to|have to|must|ought to) \w+"
    rf"(?: \w+){{0,2}} |on |due |planned |happening |important ){_WHEN}"
    rf"|\bwhat(?:'?s| is| do (?:i|we) have| have (?:i|we) got) "
    rf"(?:on |due |planned |happening )?{_WHEN}\W*$"
    rf"|\b(?:do (?:i|we) have|have (?:i|we) got) (?:anything|something) (?:\w+ )?{_WHEN}"
    rf"|\bwhat (?:do|must|should) (?:i|we) (?:need to |have to )?(?:remember|know|get done) {_WHEN}"
    r"|\b(?:what(?:'?s| is)|anything)(?: \w+){0,3} (?:coming up|due(?! to))\b"
    r"|\b(?:what|how|show|check|anything)\b.{0,20}\b(?:my|our|today's) "
    r"(?:agenda|schedule|calendar|diary|plate)\b"
    rf"|\bmy (?:day|week) look|\bupcoming {_THINGS}"
    rf"|\bany {_THINGS} (?:{_WHEN}|coming|due|near|(?:that )?i)"
    r"|\bany (?:deadline|appointment|birthday|reminder)s?\W*$|\bam i (?:forgetting|free|busy)\b"
    rf"|\b(?:what|which) {_THINGS} (?:do i|have i|are (?:due|coming|near))|\bbrief me\b"
    "|(?:予定|スケジュール|締め?切り?|〆切|期限|用事|誕生日)(?:[はがもを]|って|とか)?"
    r"(?:何か|なにか|なんか)?(?:\?|教え|確認|どうな|[何な]んだっ|何|(?:あ[るっり]|近[いづ]|迫っ|入って).{0,8}(?:\?|か|っけ))"
    r"|(?:今日|きょう|明日|あした|[今来][週月]).{0,3}(?:何か|なにか|なんか|何が).{0,10}あ[るっり].{0,6}(?:\?|か|っけ)"
    r"|(?:今日|きょう|明日).{0,3}(?:知って|やる|やらな|気を[つ付]け).{0,10}こと.{0,8}(?:\?|か|っけ|教え)"
)
_MONTH = lazy_pattern(r"\b(?:this|(next)) month|今月|(来月)")


def asked_until(text: str, today: date) -> date | None:
    """The last day to tell of, if the message asks what is coming up."""
    if len(text) > _MAX_CHARACTERS or not _REQUEST.search(normalized := normalize_line(text)):
        return None
    last = today + timedelta(_USUAL_DAYS)
    if month := _MONTH.search(normalized):
        last = max(last, period_ago(today, "month", -any(month.groups()))[1] - timedelta(1))
    return last
