package tuple

import "net/netip"

// AppendAddr appends v so that it sorts as netip.Addr.Compare says. The body is escaped
// as bytes are, and has the length of the address, which may be 0, the address and its zone.
func AppendAddr(dst []byte, v netip.Addr) []byte {
	body := append(make([]byte, 0, 32), byte(v.BitLen()/8))
	body, _ = v.AppendBinary(body) // it never fails
	return appendEscaped(append(dst, codeAddr), body)
}

// readAddr returns an address as a String element of its text.
func readAddr(body []byte) (Element, error) {
	var v netip.Addr
	if len(body) == 0 || v.UnmarshalBinary(body[1:]) != nil || v.BitLen()/8 != int(body[0]) {
		return Element{}, errMalformed
	}
	text, _ := v.MarshalText() // it never fails
	return Element{Kind: String, Bytes: text}, nil
}
