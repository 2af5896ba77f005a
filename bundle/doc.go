// Package bundle makes, checks and installs .orax packages, the zip archives
// from which Ora installs a plugin.
//
// [Verify] and [Install] apply Ora's own rules to any agent plugin's package.
// [Build] and [Sync] work on a checkout of this plugin, which is released in one
// of two shapes: a package per platform with OpenCode inside, or one universal
// package that runs the user's OpenCode.
//
// Programs are streamed, so memory does not grow with their size, and nothing
// appears under its final name before it is complete.
package bundle
