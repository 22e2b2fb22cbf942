module github.com/lamina/lamina/internal/kernel/gen

go 1.27.0
