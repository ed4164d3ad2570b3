"""Currency codes and signs. A sign such as ``$`` stands for every currency that uses it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TypeAlias

Currency: TypeAlias = frozenset[str]

_CODES = frozenset(
    """AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP
    BYN BZD CAD CDF CHF CLF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP
    GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR
    KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN
    MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR
    SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD
    UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG""".split()
)
_SIGNS = {
    "€ EURO EUROS": "EUR",
    "$ DOLLAR DOLLARS": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP JMD TTD BBD BSD BMD "
    "BZD BND FJD GYD KYD LRD NAD SBD SRD XCD CUP",
    "£ POUND POUNDS STERLING": "GBP EGP FKP GIP SHP",
    "¥ ￥": "JPY CNY",
    "KR": "SEK NOK DKK ISK",
    "RS ₨": "INR PKR LKR NPR MUR SCR",
    "FR SFR": "CHF",
    "US$ $US USD$": "USD",
    "C$ CA$ CAD$": "CAD",
    "A$ AU$ AUD$": "AUD",
    "NZ$": "NZD",
    "HK$": "HKD",
    "S$": "SGD",
    "NT$": "TWD",
    "MX$": "MXN",
    "R$": "BRL",
    "円 YEN": "JPY",
    "元 RMB": "CNY",
    "₹": "INR",
    "₩": "KRW",
    "₽ РУБ": "RUB",
    "₺ TL": "TRY",
    "₪": "ILS",
    "₫": "VND",
    "₴ ГРН": "UAH",
    "₦": "NGN",
    "₱": "PHP",
    "฿": "THB",
    "ZŁ": "PLN",
    "KČ": "CZK",
    "FT": "HUF",
    "LEI": "RON MDL",
    "RP": "IDR",
    "RM": "MYR",
    "R": "ZAR",
    "ЛВ": "BGN",
    "KSH": "KES",
    "NIS": "ILS",
}
_KNOWN = {code: frozenset([code]) for code in _CODES} | {
    sign: frozenset(codes.split()) for signs, codes in _SIGNS.items() for sign in signs.split()
}


def currency_of(text: str) -> Currency | None:
    """The currencies that a code or sign may mean; None if it is neither."""
    return _KNOWN.get(text.strip().rstrip(".").upper())


def symbols_of(code: str) -> list[str]:
    """Such as ``€`` for ``EUR``."""
    return [sign for sign, codes in _KNOWN.items() if code in codes and not sign[0].isalpha()]


@lru_cache(maxsize=256)
def currency_named(text: str) -> Currency:
    """What a currency field says, as in ``EUR (€)`` or ``US Dollar``. Unknown, it is itself."""
    known = [found for word in re.split(r"[\s()]+", text) if (found := currency_of(word))]
    return (known and frozenset.intersection(*known)) or frozenset([text.strip().upper()])
