package delay

import (
	"testing"
	"time"
)

func TestAWSIsWhole(t *testing.T) {
	network := AWS()
	if measured, missing := network.Pairs(); measured != 19*18/2 || missing != 0 {
		t.Errorf("%d pairs measured and %d missing", measured, missing)
	}
	from, _ := network.Index("eu-west-1")
	to, _ := network.Index("us-east-1")
	if figure, _ := network.Figure(from, to); figure != 70500*time.Microsecond {
		t.Errorf("Ireland to Virginia is %v", figure)
	}
}
