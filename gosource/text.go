package gosource

import (
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/lamina/lamina/gosource/internal/engine"
	"github.com/lamina/lamina/internal/deploy"
	"github.com/lamina/lamina/internal/ngram"
)

// listTextSources returns the tokenizer's own files and the engine's file that calls them. They
// join one package, in which the tokenizer's exported names get the prefix ngram.
func listTextSources() ([]string, error) {
	var names []string
	sources := ngram.Sources()
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), "", source, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		ast.FileExports(file)
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.TypeSpec:
				names = append(names, node.Name.Name)
			case *ast.ValueSpec:
				for _, name := range node.Names {
					names = append(names, name.Name)
				}
			case *ast.FuncDecl:
				if node.Recv == nil {
					names = append(names, node.Name.Name)
				}
				return false
			}
			return true
		})
	}
	exported := regexp.MustCompile(`([^.\w])(` + strings.Join(names, "|") + `)\b`)
	for i, source := range sources {
		sources[i] = exported.ReplaceAllString(source, "${1}ngram$2")
	}
	caller := regexp.MustCompile(`\t".*/ngram"\n`).ReplaceAllString(engine.TextSource(), "")
	return append(sources, strings.ReplaceAll(caller, "ngram.", "ngram")), nil
}

// textModel writes what engine.loadText reads.
func (p *packer) textModel(members []deploy.Member, categoryCount int) {
	p.unicodeForms()
	putList(p, deploy.ListMissingTexts(), p.text)
	putList(p, members, func(m deploy.Member) {
		putList(p, m.Bags, func(b deploy.Bag) {
			p.put(categoryCount+b.Slot, b.Width, b.Characters, string(b.Hashes), string(b.IDF), b.Table)
		})
	})
}

// unicodeForms writes the code points that NFKD changes and their forms, then those that it
// reorders and their combining classes.
func (p *packer) unicodeForms() {
	var composed, combining []rune
	for r := range rune(unicode.MaxRune + 1) {
		if properties := norm.NFKD.PropertiesString(string(r)); properties.Decomposition() != nil { // which is nil for Hangul
			composed = append(composed, r)
		} else if properties.CCC() != 0 {
			combining = append(combining, r)
		}
	}
	p.put(string(composed))
	for _, r := range composed {
		p.put(norm.NFKD.String(string(r)))
	}
	p.put(string(combining))
	for _, r := range combining {
		p.put(int(norm.NFKD.PropertiesString(string(r)).CCC()))
	}
}
