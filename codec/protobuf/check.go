package protobuf

import (
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kvmap/kvmap/internal/errs"
	"github.com/kvmap/kvmap/internal/format/doc"
)

// checker looks through a message before it is marshalled, for what the protobuf library
// would crash on, such as a cycle, or would write although it cannot be read back.
type checker struct {
	// oneofWithUnknown says that some message has both a oneof and unknown fields.
	oneofWithUnknown bool
	// messages counts the messages that would be written.
	messages int
	// deepest is the greatest level reached inside the current message.
	deepest level
	// large has the extent of each large message that has been checked. One that is
	// pointed to many times is written many times, but is checked only once.
	large map[protoadapt.MessageV1]extent
}

// extent is the size of a message together with those inside it.
type extent struct {
	messages int
	height   level // how many levels lie below its own
}

const (
	maxMessages  = doc.MaxSize / 2 // each takes two bytes or more
	largeMessage = 256
)

// message checks m, which has depth levels around it. A cycle shows as too great a depth.
func (c *checker) message(m protoreflect.Message, depth level) error {
	known, checked := c.large[pointerOf(m)] // zero unless checked
	messagesBefore := c.messages
	deepestBefore := c.deepest
	c.messages += max(known.messages, 1)
	c.deepest = depth + known.height
	if _, err := c.deepest.enter(); err != nil {
		return err
	}
	if c.messages > maxMessages {
		return doc.ErrTooBig
	}
	if !checked {
		if err := c.fields(m, depth+1); err != nil {
			return err
		}
		c.remember(m, extent{messages: c.messages - messagesBefore, height: c.deepest - depth})
	}
	c.deepest = max(c.deepest, deepestBefore)
	return nil
}

func (c *checker) remember(m protoreflect.Message, e extent) {
	if e.messages < largeMessage {
		return
	}
	if c.large == nil {
		c.large = map[protoadapt.MessageV1]extent{}
	}
	c.large[pointerOf(m)] = e
}

// fields checks m's unknown fields and the messages inside it. A Timestamp inside an
// entity is stored as a time, so it must be one.
func (c *checker) fields(m protoreflect.Message, depth level) error {
	l := layoutOf(m)
	if l.timestamp && depth > 1 && !isTime(m, l) {
		return errNotTime
	}
	if unknown := m.GetUnknown(); len(unknown) > 0 {
		c.oneofWithUnknown = c.oneofWithUnknown || l.hasOneof
		if checkWireFormat(unknown) != nil {
			return errs.New(errs.ErrInvalid, "the message's unknown fields are not in the wire format")
		}
	}
	for _, f := range l.nested {
		if m.Has(f.FieldDescriptor) {
			if err := c.field(f, m.Get(f.FieldDescriptor), depth); err != nil {
				return err
			}
		}
	}
	if l.extensible {
		return c.extensions(m, l, depth)
	}
	return nil
}

func (c *checker) extensions(m protoreflect.Message, l *layout, depth level) error {
	for fd, v := range m.Range {
		if fd.IsExtension() {
			if err := c.field(l.member(fd), v, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checker) field(f member, v protoreflect.Value, depth level) error {
	if f.Cardinality() == protoreflect.Repeated {
		depth++
	}
	if err := eachMessage(f, v, func(m protoreflect.Message) error { return c.message(m, depth) }); err != nil {
		return errs.InField(f.goName, err)
	}
	return nil
}

// eachMessage visits the messages in v, which is the value of f.
func eachMessage(f member, v protoreflect.Value, visit func(protoreflect.Message) error) error {
	switch {
	case valueOf(f).Message() == nil:
		return nil
	case f.IsMap():
		for _, m := range mapValues(v.Map()) {
			if err := visit(m); err != nil {
				return err
			}
		}
		return nil
	case f.IsList():
		list := v.List()
		for i := range list.Len() {
			if err := visit(list.Get(i).Message()); err != nil {
				return err
			}
		}
		return nil
	}
	return visit(v.Message())
}

// mapValues returns the messages in a map. If eachMessage ranged over the map itself,
// its visit function would escape to the heap on every call.
func mapValues(m protoreflect.Map) []protoreflect.Message {
	all := make([]protoreflect.Message, 0, m.Len())
	for _, v := range m.Range {
		all = append(all, v.Message())
	}
	return all
}
