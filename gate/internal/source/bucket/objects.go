package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/padlock-kit/padlock/gate/internal/source/internal/tree"
)

// objects shows the keys under a prefix as a tree, with a folder at each slash.
type objects struct {
	client         *s3.Client
	http           *http.Client
	bucket, prefix string
}

func (s *settings) connect() *objects {
	// No proxy from the environment, and no host that a redirect names, sees a signed request.
	client := &http.Client{
		Transport:     &http.Transport{},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	key := aws.Credentials{AccessKeyID: s.keyID, SecretAccessKey: s.secretKey, SessionToken: s.sessionToken}
	options := s3.Options{
		Region: s.Region, HTTPClient: client,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return key, nil }),
	}
	if s.Endpoint != "" {
		options.BaseEndpoint, options.UsePathStyle = &s.Endpoint, true
	}
	return &objects{client: s3.New(options), http: client, bucket: s.bucket, prefix: s.prefix}
}

func (o *objects) Close() error {
	o.http.CloseIdleConnections()
	return nil
}

func (o *objects) Stat(ctx context.Context, name string) (tree.Entry, error) {
	entry := tree.Entry{Name: path.Base(name), Type: tree.Folder}
	if name == "." {
		return entry, nil
	}
	head, err := o.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &o.bucket, Key: new(o.prefix + name)})
	if err == nil {
		entry.Type, entry.Size = tree.File, aws.ToInt64(head.ContentLength)
		return entry, nil
	}
	// A key that may list only its prefix is told "forbidden" in place of "not found".
	found, listErr := o.holdsAny(ctx, o.prefix+name+"/")
	if found || listErr != nil {
		return entry, listErr
	}
	if _, missing := errors.AsType[*types.NotFound](err); missing {
		return entry, fs.ErrNotExist
	}
	return entry, explain(err)
}

func (o *objects) holdsAny(ctx context.Context, prefix string) (bool, error) {
	page, err := o.client.ListObjectsV2(ctx,
		&s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &prefix, MaxKeys: new(int32(1))})
	if err != nil {
		return false, explain(err)
	}
	return len(page.Contents) > 0, nil
}

func (o *objects) List(ctx context.Context, folder string) iter.Seq2[tree.Entry, error] {
	prefix := o.prefix
	if folder != "." {
		prefix += folder + "/"
	}
	return func(yield func(tree.Entry, error) bool) {
		pages := s3.NewListObjectsV2Paginator(o.client,
			&s3.ListObjectsV2Input{Bucket: &o.bucket, Prefix: &prefix, Delimiter: new("/")})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				yield(tree.Entry{}, explain(err))
				return
			}
			for _, entry := range entriesOf(page, prefix) {
				if !yield(entry, nil) {
					return
				}
			}
		}
	}
}

// entriesOf returns a page's folders and objects in the order of their keys.
func entriesOf(page *s3.ListObjectsV2Output, prefix string) (entries []tree.Entry) {
	for _, folder := range page.CommonPrefixes {
		entries = append(entries, tree.Entry{Name: aws.ToString(folder.Prefix), Type: tree.Folder})
	}
	for _, object := range page.Contents {
		if key := aws.ToString(object.Key); key != prefix { // consoles make an empty object for each folder
			entries = append(entries, tree.Entry{
				Name: key, Type: tree.File, Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified),
			})
		}
	}
	slices.SortFunc(entries, func(a, b tree.Entry) int { return strings.Compare(a.Name, b.Name) })
	for i := range entries {
		name := strings.TrimSuffix(strings.TrimPrefix(entries[i].Name, prefix), "/")
		entries[i].Name = name
		// A key may hold ".." or a doubled slash, which as a path would name something else.
		if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
			entries[i].Type = tree.Other
		}
	}
	return entries
}

func (o *objects) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	request := &s3.GetObjectInput{Bucket: &o.bucket, Key: new(o.prefix + name)}
	if offset > 0 {
		request.Range = new(fmt.Sprintf("bytes=%d-", offset))
	}
	object, err := o.client.GetObject(ctx, request)
	if err != nil {
		return nil, explain(err)
	}
	return object.Body, nil
}

// explain keeps the cause of a failure, and drops the client's account of its attempts.
func explain(err error) error {
	if unreached, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the service: %w", unreached.Err)
	}
	refusal, refused := errors.AsType[smithy.APIError](err)
	reply, replied := errors.AsType[*smithyhttp.ResponseError](err)
	if !refused || !replied {
		return err
	}
	advice := ""
	switch region := reply.Response.Header.Get("X-Amz-Bucket-Region"); {
	case region != "" && reply.HTTPStatusCode() != http.StatusForbidden:
		advice = "; the bucket's region is " + region
	case reply.HTTPStatusCode() == http.StatusForbidden:
		advice = "; check the key, the region, and that the key has s3:ListBucket and s3:GetObject"
	}
	return fmt.Errorf("the service answered %d %s%s", reply.HTTPStatusCode(), refusal.ErrorCode(), advice)
}
