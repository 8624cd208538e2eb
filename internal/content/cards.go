package content

import (
	"slices"
	"strings"
)

const minCard, maxCard = 13, 19 // digits

// An issuer is a range of first digits, with the lengths that it gives out.
type issuer struct {
	low, high   string
	least, most int
}

// One number in ten passes the Luhn check, so a card must also look like one
// that a network issues.
var issuers = []issuer{
	{"4", "4", 13, 13}, {"4", "4", 16, 16}, {"4", "4", 19, 19}, // Visa
	{"51", "55", 16, 16}, {"2221", "2720", 16, 16}, // Mastercard
	{"34", "34", 15, 15}, {"37", "37", 15, 15}, // American Express
	{"300", "305", 14, 19}, {"36", "36", 14, 19}, {"38", "39", 14, 19}, // Diners Club
	{"3528", "3589", 16, 19},                   // JCB
	{"2200", "2204", 16, 19},                   // Mir
	{"50", "50", 16, 19}, {"56", "58", 16, 19}, // Maestro
	{"60", "69", 16, 19}, {"81", "82", 16, 16}, // Discover, UnionPay, RuPay, Maestro
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

func digitsAt(text string, start int) int {
	end := start
	for end < len(text) && isDigit(text[end]) {
		end++
	}
	return end - start
}

func findCards(spans []span, text string) []span {
	for i := 0; i+minCard <= len(text); i++ {
		if !isDigit(text[i]) {
			continue
		}
		fraction := i >= 2 && text[i-1] == '.' && isDigit(text[i-2])
		if end := cardAt(text, i); end > 0 && !fraction && !insideWord(text, i) {
			spans = append(spans, span{i, end})
		}
		i += digitsAt(text, i)
	}
	return spans
}

// cardAt returns the end of the longest card that starts at i, or 0. A card is
// written in one piece, or in groups as it is printed: four digits first.
func cardAt(text string, i int) (end int) {
	digits := make([]byte, 0, maxCard)
	for {
		n := digitsAt(text, i)
		if n == 0 || len(digits)+n > maxCard {
			return end
		}
		digits, i = append(digits, text[i:i+n]...), i+n
		if isCard(digits) && !insideWord(text, i) {
			end = i
		}
		if n < 4 || n > 6 || len(digits) == n && n != 4 {
			return end
		}
		rest := strings.TrimLeft(text[i:min(len(text), i+3)], " -.\t\r\n")
		gap := min(len(text)-i, 3) - len(rest)
		if i += gap; gap == 0 {
			return end
		}
	}
}

func isCard(digits []byte) bool {
	if len(digits) < minCard {
		return false
	}
	sum := 0
	for i, digit := range digits {
		value := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			value = value*2%10 + value/5
		}
		sum += value
	}
	return sum%10 == 0 && slices.ContainsFunc(issuers, func(is issuer) bool {
		first := string(digits[:len(is.low)])
		return is.low <= first && first <= is.high && is.least <= len(digits) && len(digits) <= is.most
	})
}
