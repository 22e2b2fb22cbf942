package nn

import (
	"slices"

	"github.com/lamina/lamina/internal/kernel"
)

// This file gives the module's other training backends the arguments that a Learner gives its kernels.

// KernelSettings holds the optimizer's scalars for each group of parameters.
type KernelSettings struct{ Weight, Bias, Projection, Periodic, Scale kernel.Settings }

// KernelSettings is for the GPU backend. It leaves gradient clipping to the caller.
func (u *Update) KernelSettings() KernelSettings {
	var s [groupCount]kernel.Settings
	u.fillSettings(&s, 1, true)
	return KernelSettings{s[weightGroup], s[biasGroup], s[projectionGroup], s[periodicGroup], s[scaleGroup]}
}

// KernelKind is for the GPU backend. It is negative for Softmax, which is not elementwise.
func (a Activation) KernelKind() kernel.ActivationKind {
	return kernel.ActivationKind(slices.Index(kernelActivations[:], a))
}

// KernelLoss is for the GPU backend. It returns the head's loss after activation a, and its parameter.
func (h *Head) KernelLoss(a Activation) (kind kernel.LossKind, param float32) { return h.kernelLoss(a) }

// KernelTarget is for the GPU backend. It returns the target and the weight of a row's loss, in a batch of one row.
func (h *Head) KernelTarget(raw, rowWeight float32) (target, weight float32) {
	return h.resolveTarget(raw, h.kernelScale(1)*rowWeight)
}
