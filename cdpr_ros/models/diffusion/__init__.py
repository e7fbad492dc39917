"""The latent diffusion model of the CDPR paper."""
