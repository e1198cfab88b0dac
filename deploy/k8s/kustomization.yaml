apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: memd
resources: [namespace.yaml, workers.yaml, redis.yaml, network.yaml]

# Build the Dockerfile, push it, and name it here.
images:
  - {name: memd, newName: memd, newTag: 0.2.0}

# More settings go here. A change rolls the workers.
configMapGenerator:
  - name: memd
    literals: ["MEMD_HTTP=0.0.0.0:8080"]

# Scale on backlog. It needs an adapter that serves `memd_backlog` as an external metric.
#components: [autoscaling]
