package cell

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// currencySymbols lists the currency symbols of format version 1. A symbol precedes any that is
// its prefix.
var currencySymbols = []currencySymbol{
	{"$", "$", Dollar}, {"US$", "$", Dollar}, {"USD", "$", Dollar}, {"€", "€", Euro}, {"EUR", "€", Euro},
	{"£", "£", Pound}, {"GBP", "£", Pound}, {"¥", "¥", Yen}, {"JPY", "¥", Yen}, {"CNY", "CNY", Yen}, {"円", "¥", Yen}, {"元", "CNY", Yen},
	{"R$", "BRL", OtherCurrency}, {"CHF", "CHF", OtherCurrency}, {"CAD", "CAD", OtherCurrency}, {"AUD", "AUD", OtherCurrency},
	{"INR", "₹", OtherCurrency}, {"kr", "kr", OtherCurrency}, {"zł", "PLN", OtherCurrency},
}

// extendedCurrencySymbols are tried first in the extended syntax.
var extendedCurrencySymbols = []currencySymbol{
	{"US $", "$", Dollar}, {"Rs.", "₹", OtherCurrency}, {"Rs", "₹", OtherCurrency}, {"kr.", "kr", OtherCurrency},
	{"CA$", "CAD", OtherCurrency}, {"C$", "CAD", OtherCurrency}, {"AU$", "AUD", OtherCurrency}, {"A$", "AUD", OtherCurrency},
	{"NZ$", "NZD", OtherCurrency}, {"HK$", "HKD", OtherCurrency}, {"S$", "SGD", OtherCurrency}, {"MX$", "MXN", OtherCurrency},
	{"NT$", "TWD", OtherCurrency}, {"RMB", "CNY", Yen}, {"Rp.", "IDR", OtherCurrency}, {"Rp", "IDR", OtherCurrency},
	{"Kč", "CZK", OtherCurrency}, {"KRW", "₩", OtherCurrency}, {"RUB", "₽", OtherCurrency}, {"TRY", "₺", OtherCurrency},
}

// currencyCodes are the other ISO 4217 codes that the extended syntax accepts.
var currencyCodes = strings.Fields(`AED ARS BDT BRL CLP COP CZK DKK EGP HKD HUF IDR ILS KES MXN MYR NGN NOK NZD
	PHP PKR PLN RON SAR SEK SGD THB TWD UAH VND ZAR`)

type currencySymbol struct {
	symbol, currency string
	flag             Flags
}

// parseCurrency returns the currency that text starts with and the length of its symbol. flag is
// 0 if there is none.
func parseCurrency(text []byte, syntax Syntax) (currency string, flag Flags, size int) {
	hasPrefix := func(symbol string) bool { return len(text) >= len(symbol) && string(text[:len(symbol)]) == symbol }
	for i, symbols := range [...][]currencySymbol{extendedCurrencySymbols, currencySymbols} {
		for _, c := range symbols {
			if text[0] == c.symbol[0] && hasPrefix(c.symbol) && (i > 0 || syntax.Extended) {
				return c.currency, c.flag, len(c.symbol)
			}
		}
	}
	if r, size := utf8.DecodeRune(text); unicode.Is(unicode.Sc, r) {
		return string(r), OtherCurrency, size
	}
	if syntax.Extended && len(text) >= 3 {
		if i := slices.IndexFunc(currencyCodes, hasPrefix); i >= 0 {
			return currencyCodes[i], OtherCurrency, 3
		}
	}
	return "", 0, 0
}
