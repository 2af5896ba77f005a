package delegate

import (
	"math/rand/v2"
	"strings"
)

const (
	adjectives = `agile amiable bold brave breezy bright brisk calm candid cheerful clever cosy curious daring deft eager
		earnest elegant fair fearless frank gentle glad graceful happy hardy hearty honest humble jolly keen kind
		lively loyal lucid lucky mellow merry mighty modest neat nimble noble patient playful plucky polite proud
		quick quiet ready serene sharp shy sincere sleek spry steady sturdy sunny swift tidy wise witty`
	colours = `amber aqua azure beige black blue bronze brown copper coral cream crimson cyan emerald golden green
		grey indigo ivory jade lilac lime maroon mauve navy ochre olive orange pink plum purple red
		ruby rust scarlet silver teal violet white yellow`
	animals = `alpaca badger bear beaver bison camel cheetah condor crane deer dingo dolphin dove eagle elk falcon
		ferret finch fox gazelle gecko giraffe goose hare hawk hedgehog heron horse ibis jaguar koala lark
		lemur leopard lion llama lynx magpie marten moose newt ocelot orca osprey otter owl panda panther
		parrot penguin puffin quail rabbit raven robin salmon seal swan tiger turtle walrus whale wolf zebra`
)

// newID returns an id like elegant-blue-tiger, which may be taken.
func newID() string { return anyOf(adjectives) + "-" + anyOf(colours) + "-" + anyOf(animals) }

func anyOf(list string) string {
	words := strings.Fields(list)
	return words[rand.N(len(words))]
}

// typedName returns an id or an agent's name without what is typed or pasted
// around one.
func typedName(typed string) string {
	return strings.Trim(typed, " \t\r\n\u00a0\ufeff\"'`“”‘’@")
}

func typedID(typed string) string {
	return strings.TrimSuffix(strings.ToLower(typedName(typed)), resultSuffix)
}
