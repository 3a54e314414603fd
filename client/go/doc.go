// Package posenc is the root of the module that holds posenc's schemas for Go.
// Run "go generate" here, and then import "posenc/v1", which is their go_package.
package posenc

//go:generate sh generate.sh
