// Package browsertest tests the studio and the static playground in headless Chromium and Firefox.
// Its tests need the build tag "browser", and skip if their browser is not installed.
package browsertest
