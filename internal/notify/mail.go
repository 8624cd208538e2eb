package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"strings"
	"time"

	"github.com/proviso/proviso/internal/config"
)

func sendMail(ctx context.Context, to *config.Email, m *message) error {
	server, errServer := url.Parse(to.Server)
	from, errFrom := mail.ParseAddress(to.From)
	recipients, errTo := mail.ParseAddressList(strings.Join(to.To, ", "))
	if err := errors.Join(errServer, errFrom, errTo); err != nil {
		return err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Host)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	c, err := greet(conn, server)
	if err != nil {
		return err
	}
	if to.Username != "" {
		if err := c.Auth(smtp.PlainAuth("", to.Username, to.Password, server.Hostname())); err != nil {
			return err
		}
	}
	if err := address(c, from, recipients); err != nil {
		return err
	}
	body, err := c.Data()
	if err != nil {
		return err
	}
	if _, err := body.Write(letter(from, recipients, m)); err != nil {
		return err
	}
	if err := body.Close(); err != nil {
		return err
	}
	_ = c.Quit() // the server has taken the mail
	return nil
}

// greet opens a conversation that is encrypted, unless it stays on this machine.
func greet(conn net.Conn, server *url.URL) (*smtp.Client, error) {
	secure := &tls.Config{ServerName: server.Hostname()}
	if server.Scheme == "smtps" {
		return smtp.NewClient(tls.Client(conn, secure), server.Hostname())
	}
	c, err := smtp.NewClient(conn, server.Hostname())
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); err != nil || ok && peer.IP.IsLoopback() {
		return c, err
	}
	if offered, _ := c.Extension("STARTTLS"); !offered {
		return nil, errors.New("the mail server does not offer STARTTLS")
	}
	return c, c.StartTLS(secure)
}

// address fails if the server takes no recipient. One address that no longer
// exists must not silence the others, so a permanent refusal of some is passed over.
func address(c *smtp.Client, from *mail.Address, recipients []*mail.Address) error {
	if err := c.Mail(from.Address); err != nil {
		return err
	}
	var refusals []error
	for _, recipient := range recipients {
		err := c.Rcpt(recipient.Address)
		if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 500 {
			refusals = append(refusals, err)
		} else if err != nil {
			return err
		}
	}
	if len(refusals) == len(recipients) {
		return refusals[0]
	}
	return nil
}

// letter is the message as plain text, so that nothing in it can be markup.
func letter(from *mail.Address, recipients []*mail.Address, m *message) []byte {
	title, lines := m.prose()
	to := make([]string, len(recipients))
	for i, recipient := range recipients {
		to[i] = recipient.String()
	}
	var b bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()},
		{"To", strings.Join(to, ",\r\n ")},
		{"Subject", subject(shorten(title, 120))},
		{"Date", m.Timestamp.Format(time.RFC1123Z)},
		{"Message-ID", "<" + m.ID + from.Address[strings.LastIndex(from.Address, "@"):] + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&b, "%s: %s\r\n", header[0], header[1])
	}
	b.WriteString("\r\n")
	text := quotedprintable.NewWriter(&b)
	fmt.Fprintf(text, "%s\n\n%s\n\nOpen in the console: %s\n", title, strings.Join(lines, "\n"), m.Data.URL)
	_ = text.Close() // a buffer takes everything
	return b.Bytes()
}

// subject also breaks up "=?", or a reader would decode an encoded word that an
// agent wrote, with whatever that hides.
func subject(title string) string {
	encoded := mime.QEncoding.Encode("utf-8", strings.ReplaceAll(title, "=?", "= ?"))
	return strings.ReplaceAll(encoded, "?= =?", "?=\r\n =?")
}
