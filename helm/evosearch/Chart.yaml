apiVersion: v2
name: evosearch
description: Search for neural network structures and hyper-parameters, one Job per individual
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.31.0-0"
keywords: [hyper-parameters, neural-architecture-search, evolution, gpu]
