package header_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock/internal/header"
)

const (
	id   = "3f1c-77"
	text = "LOCKED: " + id + " STATE=locked"
)

// Each file is shown with its header, whose added bytes stand between « and ».
var placements = [][2]string{
	{"a.sh", "#!/bin/sh\n«# H\n»echo\n"},
	{"a.sh", "#!/bin/sh«\n# H»"},
	{"a.sh", "«# H\n»"},
	{"run", "#!/usr/bin/env -S python3.12 -u\n«# H\n»pass\n"},
	{"run", "#!/usr/bin/env node\n«// H\n»0\n"},
	{"a.py", "#!/usr/bin/python\n# -*- coding: latin-1 -*-\n«# H\n»'\xe9'\n"},
	{"a.py", "# about\n# coding=latin-1\n«# H\n»pass\n"},
	{"a.py", "\n# coding=latin-1\n«# H\n»pass\n"},
	{"A.PY", "\uFEFF«# H\r\n»pass\r\n"},
	{"a.go", "\uFEFF«// H\n\n»// Package a.\npackage a\n"},
	{"a.go", "«// H\r\n\r\n»\r\npackage a"},
	{"a.rs", "«// H\n»#![no_std]\n"},
	{"a.ts", "/**\n * @jest-environment jsdom\n */\n«// H\n»test()\n"},
	{"a.ts", "«// H\n»/** Adds. */\nf()\n/* @jsx h */\n"},
	{"a.xml", "<?xml version=\"1.0\"?>\r\n«<!-- H -->\r\n»<a/>"},
	{"a.svg", "<?xml version=\"1.0\"?>«\n<!-- H -->»<svg/>\n"},
	{"a.html", "<!DOCTYPE html>\n«<!-- H -->\n»<p>\n"},
	{"a.md", "---\ntitle: a\n---\n«<!-- H -->\n\n»# A\n---\n"},
	{"a.css", "@charset \"utf-8\";\n«/* H */\n»a{}\n"},
	{"a.php", "<?php\n«// H\n»echo 1;\n"},
	{"ci/Dockerfile", "# syntax=docker/dockerfile:1\n# escape=`\n«# H\n»FROM scratch\n"},
	{"init.yaml", "#cloud-config\n«# H\n»a: 1\n"},
	{"Package.swift", "// swift-tools-version:5.9\n«// H\n»let a\n"},
	{"a.sql", "«-- H\n»select 1;\n"},
	{"a.php", "<html><?php echo 1 ?>\n"},
	{"a.json", "{}\n"},
	{"a.unknown", "#!/bin/sh\n"},
	{"LICENSE", "text\n"},
	{"a.py", "\xff\xfep\x00"},
	{"a.py", "a\rb\r"},
	{"a.ts", "<?xml version=\"1.0\"?>\n<TS/>\n"},
}

func sample(marked string) (body, stamped string) {
	before, rest, _ := strings.Cut(marked, "«")
	added, after, _ := strings.Cut(rest, "»")
	return before + after, before + strings.Replace(added, " H", " "+text, 1) + after
}

func TestPlacement(t *testing.T) {
	for _, c := range placements {
		body, want := sample(c[1])
		if got := header.Add(c[0], []byte(body), id, "locked"); string(got) != want {
			t.Errorf("%s: got %q, want %q", c[0], got, want)
		}
		roundTrip(t, c[0], []byte(body))
	}
}

func roundTrip(t *testing.T, name string, body []byte) {
	t.Helper()
	if got := header.Remove(name, header.Add(name, body, id, "locked-context"), id); !bytes.Equal(got, body) {
		t.Fatalf("%s: %q came back as %q", name, body, got)
	}
}

func TestRandomFilesComeBackExactly(t *testing.T) {
	pieces := []string{
		"\n", "\r\n", "\r", "\uFEFF", "#!/bin/sh", "# coding: x", "<?xml a?>", "<?php", "---", "x", " ",
		"# LOCKED: other STATE=locked", "\xff",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var body []byte
		for range random.IntN(7) {
			body = append(body, pieces[random.IntN(len(pieces))]...)
		}
		roundTrip(t, placements[random.IntN(len(placements))][0], body)
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, c := range placements {
		body, _ := sample(c[1])
		f.Add(c[0], []byte(body))
	}
	f.Fuzz(func(t *testing.T, name string, body []byte) {
		header.ID(name, body)
		if !bytes.Contains(body, []byte(id)) {
			roundTrip(t, name, body)
		}
	})
}
