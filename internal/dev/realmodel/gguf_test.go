//go:build realmodel

package realmodel_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ora-space/opencode-agent/internal/dev/testenv"
)

// The model's makers publish it as safetensors, and conda-forge's llama.cpp comes
// without its converter. This one knows just enough for SmolLM2.

// The codes of GGUF's types.
const (
	typeUint32  uint32 = 4
	typeInt32   uint32 = 5
	typeFloat32 uint32 = 6
	typeString  uint32 = 8
	typeArray   uint32 = 9

	alignment    = 32
	normalToken  = 1
	controlToken = 3
)

var tensorNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down")

type modelConfig struct {
	Context     uint32  `json:"max_position_embeddings"`
	Width       uint32  `json:"hidden_size"`
	FeedForward uint32  `json:"intermediate_size"`
	Layers      uint32  `json:"num_hidden_layers"`
	Heads       uint32  `json:"num_attention_heads"`
	KeyHeads    uint32  `json:"num_key_value_heads"`
	Epsilon     float32 `json:"rms_norm_eps"`
	Theta       float32 `json:"rope_theta"`
	Begin       uint32  `json:"bos_token_id"`
	End         uint32  `json:"eos_token_id"`
}

type tokenizer struct {
	Special []struct{ ID int } `json:"added_tokens"`
	Model   struct {
		Vocab  map[string]int
		Merges []string
	}
}

type tensor struct {
	Shape   []uint64
	Offsets [2]int `json:"data_offsets"`
}

// convert writes the model in dir as one GGUF file, and returns its path.
func convert(t *testing.T, dir string) string {
	t.Helper()
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join(dir, name))
		testenv.Check(t, err)
		return content
	}
	var (
		config  modelConfig
		words   tokenizer
		tensors map[string]tensor
	)
	weights := read("model.safetensors")
	headerEnd := 8 + binary.LittleEndian.Uint64(weights)
	testenv.Check(t, json.Unmarshal(read("config.json"), &config))
	testenv.Check(t, json.Unmarshal(read("tokenizer.json"), &words))
	testenv.Check(t, json.Unmarshal(weights[8:headerEnd], &tensors))
	delete(tensors, "__metadata__")

	var file, data gguf
	facts := metadata(config, words)
	file.put([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(facts)))
	for key, value := range facts {
		file.put(key)
		file.putTyped(value)
	}
	for name, tensor := range tensors {
		values := weights[headerEnd:][tensor.Offsets[0]:tensor.Offsets[1]]
		if strings.Contains(name, "q_proj") || strings.Contains(name, "k_proj") {
			values = interleave(values, 2*int(config.Width), int(config.Width/config.Heads))
		}
		slices.Reverse(tensor.Shape)
		file.put(tensorNames.Replace(name), uint32(len(tensor.Shape)), tensor.Shape, uint32(0), uint64(data.Len()))
		for half := range slices.Chunk(values, 2) { // A bfloat16 is the upper half of a float32.
			data.Write([]byte{0, 0, half[0], half[1]})
		}
		data.align()
	}
	file.align()
	path := filepath.Join(t.TempDir(), "model.gguf")
	testenv.Check(t, os.WriteFile(path, append(file.Bytes(), data.Bytes()...), 0o600))
	return path
}

func metadata(config modelConfig, words tokenizer) map[string]any {
	tokens := make([]string, len(words.Model.Vocab))
	for token, id := range words.Model.Vocab {
		tokens[id] = token
	}
	kinds := slices.Repeat([]int32{normalToken}, len(tokens))
	for _, token := range words.Special {
		kinds[token.ID] = controlToken
	}
	return map[string]any{
		"general.architecture":                   "llama",
		"llama.context_length":                   config.Context,
		"llama.embedding_length":                 config.Width,
		"llama.feed_forward_length":              config.FeedForward,
		"llama.block_count":                      config.Layers,
		"llama.attention.head_count":             config.Heads,
		"llama.attention.head_count_kv":          config.KeyHeads,
		"llama.attention.layer_norm_rms_epsilon": config.Epsilon,
		"llama.rope.freq_base":                   config.Theta,
		"tokenizer.ggml.model":                   "gpt2",
		"tokenizer.ggml.pre":                     "smollm",
		"tokenizer.ggml.tokens":                  tokens,
		"tokenizer.ggml.token_type":              kinds,
		"tokenizer.ggml.merges":                  words.Model.Merges,
		"tokenizer.ggml.bos_token_id":            config.Begin,
		"tokenizer.ggml.eos_token_id":            config.End,
	}
}

// interleave pairs the rows of each head's two halves, as llama.cpp rotates them.
func interleave(matrix []byte, rowBytes, headRows int) (paired []byte) {
	for head := range slices.Chunk(slices.Collect(slices.Chunk(matrix, rowBytes)), headRows) {
		for i := range headRows / 2 {
			paired = append(append(paired, head[i]...), head[i+headRows/2]...)
		}
	}
	return paired
}

type gguf struct{ bytes.Buffer }

func (g *gguf) put(values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			g.put(uint64(len(text)), []byte(text))
		} else if err := binary.Write(g, binary.LittleEndian, value); err != nil {
			panic(err)
		}
	}
}

func (g *gguf) putTyped(value any) {
	switch value := value.(type) {
	case uint32:
		g.put(typeUint32, value)
	case float32:
		g.put(typeFloat32, value)
	case string:
		g.put(typeString, value)
	case []int32:
		g.put(typeArray, typeInt32, uint64(len(value)), value)
	case []string:
		g.put(typeArray, typeString, uint64(len(value)))
		for _, text := range value {
			g.put(text)
		}
	}
}

func (g *gguf) align() { g.Write(make([]byte, -g.Len()&(alignment-1))) }
