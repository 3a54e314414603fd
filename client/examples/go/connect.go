package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
)

// connect opens the channel that the POSENC_ variables describe.
func connect() (*grpc.ClientConn, error) {
	security, err := transportSecurity()
	if err != nil {
		return nil, err
	}
	address := cmp.Or(os.Getenv("POSENC_SERVER"), "127.0.0.1:50051")
	return grpc.NewClient(address, grpc.WithTransportCredentials(security))
}

func transportSecurity() (credentials.TransportCredentials, error) {
	ca, name := os.Getenv("POSENC_TLS_CA"), os.Getenv("POSENC_TLS_SERVER_NAME")
	cert, key := os.Getenv("POSENC_TLS_CLIENT_CERT"), os.Getenv("POSENC_TLS_CLIENT_KEY")
	if cmp.Or(os.Getenv("POSENC_TLS"), "false") == "false" && ca+name+cert+key == "" {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{ServerName: name}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s has no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return credentials.NewTLS(config), nil
}

// withToken makes the calls of a context carry POSENC_TOKEN.
func withToken(ctx context.Context) context.Context {
	if token := os.Getenv("POSENC_TOKEN"); token != "" {
		return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	return ctx
}
