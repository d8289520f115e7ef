package protobuf

import (
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// inspection looks through a message for what the library would crash on, or
// would write though it cannot be read back.
type inspection struct {
	// contested says that some message has both a oneof and unknown fields.
	contested bool
	// messages counts those seen. Messages that share their parts can be far
	// larger stored than in memory, so noted has the extent of each large one,
	// and it is not gone through again.
	messages int
	deepest  level
	noted    map[protoadapt.MessageV1]extent
}

type extent struct {
	messages int
	height   level
}

const (
	maxMessages  = doc.MaxSize / 2 // each takes two bytes or more
	largeMessage = 256
)

func (in *inspection) message(m protoreflect.Message, depth level) error {
	e, seen := in.noted[pointerOf(m)]
	before := in.messages
	deepest := in.deepest
	in.messages = before + max(e.messages, 1)
	in.deepest = depth + e.height
	if _, err := in.deepest.enter(); err != nil {
		return err
	}
	if in.messages > maxMessages {
		return doc.ErrTooBig
	}
	if !seen {
		if err := in.fields(m, depth+1); err != nil {
			return err
		}
		in.note(m, extent{in.messages - before, in.deepest - depth})
	}
	in.deepest = max(in.deepest, deepest)
	return nil
}

func (in *inspection) note(m protoreflect.Message, e extent) {
	if e.messages < largeMessage {
		return
	}
	if in.noted == nil {
		in.noted = map[protoadapt.MessageV1]extent{}
	}
	in.noted[pointerOf(m)] = e
}

func (in *inspection) fields(m protoreflect.Message, depth level) error {
	l := layoutOf(m)
	if l.timestamp && depth > 1 && !isTime(m, l) {
		return errNotTime
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		in.contested = in.contested || l.hasOneof
		if wellFormed(unknown) != nil {
			return errs.New(errs.ErrInvalid, "the message's unknown fields are not in the wire format")
		}
	}
	for _, f := range l.nested {
		if m.Has(f.FieldDescriptor) {
			if err := in.field(f, m.Get(f.FieldDescriptor), depth); err != nil {
				return err
			}
		}
	}
	if l.extensible {
		return in.extensions(m, l, depth)
	}
	return nil
}

func (in *inspection) extensions(m protoreflect.Message, l *layout, depth level) error {
	for fd, v := range m.Range {
		if fd.IsExtension() {
			if err := in.field(l.member(fd), v, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *inspection) field(f member, v protoreflect.Value, depth level) error {
	if f.Cardinality() == protoreflect.Repeated {
		depth++
	}
	if err := eachMessage(f, v, func(m protoreflect.Message) error { return in.message(m, depth) }); err != nil {
		return errs.InField(f.goName, err)
	}
	return nil
}

// eachMessage visits the messages in v, which is the value of f.
func eachMessage(f member, v protoreflect.Value, visit func(protoreflect.Message) error) (err error) {
	switch {
	case valueOf(f).Message() == nil:
	case f.IsMap():
		for _, value := range values(v.Map()) {
			if err = visit(value); err != nil {
				break
			}
		}
	case f.IsList():
		for i, list := 0, v.List(); i < list.Len() && err == nil; i++ {
			err = visit(list.Get(i).Message())
		}
	default:
		err = visit(v.Message())
	}
	return err
}

// values is apart from eachMessage so that its visit does not escape to the heap.
func values(m protoreflect.Map) []protoreflect.Message {
	all := make([]protoreflect.Message, 0, m.Len())
	for _, v := range m.Range {
		all = append(all, v.Message())
	}
	return all
}
