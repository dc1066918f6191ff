apiVersion: v2
name: caucus
description: The members of a Caucus cluster, which other pods join as clients to hold elections
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
