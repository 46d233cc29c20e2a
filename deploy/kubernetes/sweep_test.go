// Package kubernetes tests the manifest. It is a module of its own so that users of the library
// do not depend on Kubernetes.
package kubernetes

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

func manifest(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("sweep.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// decode is as strict as the API server: an unknown, misspelled or repeated field is an error.
func decode(text string) (*batch.Job, error) {
	scheme := runtime.NewScheme()
	if err := batch.AddToScheme(scheme); err != nil {
		return nil, err
	}
	object, _, err := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer().Decode([]byte(text), nil, nil)
	if err != nil {
		return nil, err
	}
	job, ok := object.(*batch.Job)
	if !ok {
		return nil, fmt.Errorf("the manifest is a %T", object)
	}
	return job, nil
}

func TestEveryPodRunsItsOwnShardOnTheSharedVolume(t *testing.T) {
	job, err := decode(manifest(t))
	if err != nil {
		t.Fatal(err)
	}
	pod := job.Spec.Template.Spec
	container, volume := pod.Containers[0], pod.Volumes[0]
	mount := container.VolumeMounts[0]
	if *job.Spec.CompletionMode != batch.IndexedCompletion {
		t.Error("the pods of this Job get no index")
	}
	if shard := fmt.Sprintf("--shard=$(JOB_COMPLETION_INDEX)/%d", *job.Spec.Completions); !slices.Contains(container.Args, shard) {
		t.Errorf("the arguments %q lack %s", container.Args, shard)
	}
	onMount := func(arg string) bool { return strings.HasPrefix(arg, "--out="+mount.MountPath+"/") }
	if !slices.ContainsFunc(container.Args, onMount) || mount.Name != volume.Name || volume.PersistentVolumeClaim == nil {
		t.Error("--out is not on a persistent volume")
	}
	if pod.RestartPolicy != core.RestartPolicyNever {
		t.Error("podFailurePolicy needs restartPolicy Never")
	}
	for _, rule := range job.Spec.PodFailurePolicy.Rules {
		if codes := rule.OnExitCodes; codes != nil && *codes.ContainerName != container.Name {
			t.Errorf("a failure rule names the container %q", *codes.ContainerName)
		}
	}
}

// dpgpd exits 2 both for bad input and for a GPU that does not work.
func TestOneBadGPUFailsNoOtherShard(t *testing.T) {
	job, err := decode(manifest(t))
	if err != nil {
		t.Fatal(err)
	}
	for _, rule := range job.Spec.PodFailurePolicy.Rules {
		if rule.Action == batch.PodFailurePolicyActionFailJob {
			t.Error("one pod can fail the whole Job")
		}
	}
	if job.Spec.BackoffLimitPerIndex == nil || *job.Spec.BackoffLimitPerIndex < 1 {
		t.Error("a shard is not tried again")
	}
	pod := job.Spec.Template.Spec
	test, sweep := pod.InitContainers[0], pod.Containers[0]
	gpus := test.Resources.Limits["nvidia.com/gpu"]
	if test.Image != sweep.Image || gpus.Value() != 1 || !slices.Contains(test.Args, "--backend=cuda") {
		t.Errorf("the init container does not test the sweep's GPU: %+v", test)
	}
}

func TestDecodingIsStrict(t *testing.T) {
	for _, mistake := range []string{"paralelism: 4", "Parallelism: 4", "parallelism: four", "completions: 4"} {
		if _, err := decode(strings.Replace(manifest(t), "parallelism: 4", mistake, 1)); err == nil {
			t.Errorf("%q passed", mistake)
		}
	}
}
