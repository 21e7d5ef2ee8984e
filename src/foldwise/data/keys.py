"""What a column's name says: that it holds times, sizes, people, or keys, which stand for a row or a thing."""

import re

# Years, months as 202401, days as 20240131, and Unix seconds and milliseconds.
CALENDAR_NUMBERS = ((1900, 2100), (190001, 210012), (19000101, 21001231), (9e8, 2.2e9), (9e11, 2.2e12))

_KEY = re.compile(r"(?i:(^|[^a-z])(id|uid|uuid|guid|key|row ?names?)$|^id[^a-z])|[a-z]I[dD]$|[编序卡账单]号$")
_SERIAL = re.compile(r"(?i)(^|[^a-z])(index|no|nr|num|number)\.?$")
_BIRTH = re.compile(r"(?i)birth|born|(^|[^a-z])(dob|yob)([^a-z]|$)|built|founded|出生|生日|建成")
_NEVER_ZERO = re.compile(
    r"(?i)(^|[^a-z])(age|height|weight|mass|bmi|bp|[sd]bp|pressure|systolic|diastolic|glucose|chol(esterol)?|pulse"
    r"|heart.?rate|year|built|fico|credit.?score)([^a-z]+(cm|kg|m|lbs?|in|mm.?hg|years))?[^a-z]*$"
    r"|(年龄|身高|体重|血压|血糖|心率|年份)$"
)
_PERSONAL = re.compile(
    r"(?i)addr|street|(full|first|last|sur|customer|client|patient|person|employee|member|contact|owner|user).?name"
    r"|^names?$|姓名|[地住]址"
)
_TIME = re.compile(
    r"(?i)(^|[^a-z])(?<!of.)(?<!per.)(date|day|week|month|quarter|qtr|year|yr|fy|period|(date)?time(stamp)?)$"
    r"|^t$|(日期|时间|[年月周期]|[年月]份|季度)$"
)


def names_a_key(name: str) -> bool:
    """Whether a column's name says that it holds keys.

    >>> [names_a_key(name) for name in ("loan_id", "CustomerID", "paid", "room_number")]
    [True, True, False, False]
    """
    return _KEY.search(name.strip()) is not None


def may_name_a_key(name: str) -> bool:
    """Also true of names such as `order_no` and `price_index`, which are keys only if their values are distinct."""
    return names_a_key(name) or _SERIAL.search(name.strip()) is not None


def names_a_time(name: str) -> bool:
    """Whether a column's name says that its numbers count time.

    >>> [names_a_time(name) for name in ("booking_month", "Year", "holiday", "cost per day")]
    [True, True, False, False]
    """
    return _TIME.search(name.strip()) is not None


def names_a_size(name: str) -> bool:
    """Whether a column's name says that it measures something which is never 0.

    >>> [names_a_size(name) for name in ("RestingBP", "Height (cm)", "mileage", "weight_loss")]
    [True, True, False, False]
    """
    return _NEVER_ZERO.search(re.sub("(?<=[a-z])(?=[A-Z][A-Za-z])", " ", name)) is not None


def names_a_person(name: str) -> bool:
    """Whether a column's name says that it holds people's names or addresses."""
    return _PERSONAL.search(name.strip()) is not None


def names_a_birth(name: str) -> bool:
    """Whether a column's name says that its times give an age, and not when the row was observed."""
    return _BIRTH.search(name) is not None
