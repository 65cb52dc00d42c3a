apiVersion: v2
name: firsthand
description: Finds the cause of an alert from evidence, and fixes it once you approve
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
