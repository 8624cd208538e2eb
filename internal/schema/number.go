package schema

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxNumberLength = 400 // characters as written
	maxExponent     = 400 // beyond any double; exact arithmetic on 1e999999999 would never end
	maxPadding      = 40  // zeros written out before a number turns to exponent form
)

var decimal = regexp.MustCompile(`^([+-]?)([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?$`)

// ParseNumber gives a decimal number its one spelling, with the exact value:
// no exponent (short of forty zeros), no leading or trailing zeros.
func ParseNumber(text string) (Number, error) {
	if len(text) > maxNumberLength {
		return "", fmt.Errorf("a number is longer than %d characters; send it as a string", maxNumberLength)
	}
	if text != "" && text[0] != '0' && !strings.ContainsFunc(text, notDigit) {
		return Number(text), nil
	}
	parts := decimal.FindStringSubmatch(text)
	if parts == nil || parts[2]+parts[3] == "" {
		return "", fmt.Errorf("%s is not a number", Quote(text))
	}
	exponent, _ := strconv.ParseInt("0"+strings.TrimLeft(parts[4], "+-"), 10, 16) // clamps
	if strings.HasPrefix(parts[4], "-") {
		exponent = -exponent
	}
	digits := strings.TrimLeft(parts[2]+parts[3], "0")
	point := len(digits) - len(parts[3]) + int(exponent)
	if digits = strings.TrimRight(digits, "0"); digits == "" {
		return "0", nil
	}
	spelled := strings.TrimPrefix(parts[1], "+") + spell(digits, point)
	if point > maxExponent || point < -maxExponent || len(spelled) > maxNumberLength {
		return "", fmt.Errorf("the number %s is out of range; keep it within %d digits of the decimal point", Quote(text), maxExponent)
	}
	return Number(spelled), nil
}

// FitsDouble reports whether a parsed number reads back the same from the nearest double.
func FitsDouble(n Number) bool {
	nearest, _ := n.Float64() // if out of range, it does not read back
	back, _ := ParseNumber(strconv.FormatFloat(nearest, 'g', -1, 64))
	return back == n
}

func notDigit(r rune) bool { return r < '0' || r > '9' }

// spell writes 0.digits times ten to the power of point.
func spell(digits string, point int) string {
	zeros := point - len(digits)
	switch {
	case zeros > maxPadding || point < -maxPadding:
		return digits + "e" + strconv.Itoa(zeros)
	case zeros >= 0:
		return digits + strings.Repeat("0", zeros)
	case point > 0:
		return digits[:point] + "." + digits[point:]
	}
	return "0." + strings.Repeat("0", -point) + digits
}
